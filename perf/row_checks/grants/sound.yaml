- name: awarded-by-programme
  task: Give the total awarded per programme, leaving out withdrawn grants.
  steps:
    - |
      live = grants[grants["status"] != "withdrawn"]
      final(live.groupby("programme")["awarded"].sum().to_dict())

- name: total-paid-out
  task: How much has been paid out in instalments altogether?
  steps:
    - |
      print(instalments.shape, instalments["instalment_id"].nunique())
      print(instalments["state"].value_counts(dropna=False))
    - |
      inst = instalments.drop_duplicates()
      check("each instalment appears once", inst["instalment_id"].is_unique)
      final(round(float(inst.loc[inst["state"] == "paid", "amount"].sum()), 2))

- name: awarded-by-current-region
  task: Give the total awarded by the recipient's current region, with recipients not on file shown as Unknown.
  steps:
    - |
      current = (
          recipients.sort_values("updated_on")
          .drop_duplicates("recipient_id", keep="last")
          .assign(region=lambda d: d["region"].str.strip().str.title())
      )
      joined = grants.merge(current[["recipient_id", "region"]], on="recipient_id", how="left", validate="m:1")
      joined["region"] = joined["region"].fillna("Unknown")
    - |
      totals = joined.groupby("region")["awarded"].sum()
      check("the regions add up to all awards", abs(totals.sum() - grants["awarded"].sum()) < 0.01)
      final(totals.to_dict())

- name: grants-to-unknown-recipients
  task: List the grants whose recipient is not in the recipient file.
  steps:
    - |
      m = grants.merge(recipients[["recipient_id"]], on="recipient_id", how="left", indicator=True)
      final(sorted(m.loc[m["_merge"] == "left_only", "grant_id"]))

- name: overpaid-grants
  task: Which grants have been paid more than was awarded, and by how much?
  steps:
    - |
      paid = instalments.drop_duplicates("instalment_id").query("state == 'paid'")
      per_grant = paid.groupby("grant_id")["amount"].sum().rename("paid")
      g = grants.join(per_grant, on="grant_id")
      g["excess"] = (g["paid"].fillna(0) - g["awarded"]).round(2)
      final(g.loc[g["excess"] > 0, ["grant_id", "excess"]].sort_values("excess", ascending=False))

- name: paid-by-programme-sql
  task: Give the amount paid per programme on the grants in the register.
  steps:
    - |
      final(sql("""
          WITH paid AS (SELECT DISTINCT * FROM instalments WHERE state = 'paid')
          SELECT g.programme, round(sum(p.amount), 2) AS paid
          FROM grants g JOIN paid p ON p.grant_id = g.grant_id
          GROUP BY g.programme ORDER BY g.programme
      """))

- name: debarred-suppliers-with-contracts
  task: Which contracts are held by a supplier on the debarment list?
  steps:
    - |
      def norm(s):
          return s.str.strip().str.upper()

      listed = set(norm(debarred["name"]))
      hits = contracts[norm(contracts["supplier"]).isin(listed)]
      final(hits[["contract_id", "supplier", "ceiling"]])

- name: spend-by-category
  task: Give the net order value per category, with uncategorised orders shown separately.
  steps:
    - |
      print(orders["category"].value_counts(dropna=False))
      print(orders["amount"].head())
    - |
      orders["amount"] = orders["amount"].str.replace(",", "").astype(float)
      orders["category"] = orders["category"].replace({"I.T.": "IT", "consultancy": "Consultancy"})
      orders.fillna({"category": "Uncategorised"}, inplace=True)
    - |
      final(orders.groupby("category")["amount"].sum().round(2).to_dict())

- name: contracts-over-ceiling
  task: Which contracts have net orders above their ceiling?
  steps:
    - |
      import pandas as pd
      po = orders.dropna(subset=["contract_id"]).copy()
      po["contract_id"] = po["contract_id"].str.strip().str.upper()
      po["value"] = pd.to_numeric(po["amount"].str.replace(",", "", regex=False))
      check("every quoted contract exists", po["contract_id"].isin(contracts["contract_id"]).all())
    - |
      used = po.groupby("contract_id", as_index=False)["value"].sum()
      both = pd.merge(contracts, used, on="contract_id")
      final(both.loc[both["value"] > both["ceiling"], "contract_id"].tolist())

- name: self-approved-orders
  task: List the orders approved by the person who raised them.
  steps:
    - |
      final(orders.query("raised_by == approved_by")["po_id"].tolist())

- name: staff-sharing-account-with-recipient
  task: Which employees have a bank account that any recipient has ever used?
  steps:
    - |
      hits = staff.merge(recipients, on="iban")
      final(hits[["staff_id", "recipient_id", "name"]].drop_duplicates().sort_values("staff_id"))

- name: recipients-sharing-accounts
  task: Find pairs of different recipients that have used the same bank account.
  steps:
    - |
      accounts = recipients[["recipient_id", "iban"]]
      pairs = accounts.merge(accounts, on="iban", suffixes=("_a", "_b"))
      pairs = pairs[pairs["recipient_id_a"] < pairs["recipient_id_b"]].drop_duplicates()
      final(pairs.reset_index(drop=True))

- name: paid-but-not-on-statement
  task: Which paid instalments have no line on the bank statement?
  steps:
    - |
      ids = bank["reference"].str.extract(r"^INST (\d+)$")[0].dropna().astype(int)
      paid = instalments[instalments["state"].eq("paid")]
      missing = paid[~paid["instalment_id"].isin(ids)]
      final(sorted(int(i) for i in missing["instalment_id"].unique()))

- name: debited-twice-sql
  task: Which instalments were debited from the bank account more than once?
  steps:
    - |
      final(sql("""
          SELECT reference, count(*) AS debits, -sum(amount_cents) / 100.0 AS euros
          FROM bank WHERE reference LIKE 'INST %'
          GROUP BY reference HAVING count(*) > 1 ORDER BY reference
      """))

- name: labour-cost-by-department
  task: Give the cost of recorded hours per department, ignoring entries that were not filled in.
  steps:
    - |
      print(timesheets["hours"].describe())
    - |
      cost = (
          timesheets.loc[lambda d: d["hours"] >= 0]
          .merge(staff, on="staff_id")
          .assign(cost=lambda d: d["hours"] * d["hourly_rate"])
          .groupby("department")["cost"].sum()
          .round(2)
      )
      final(cost.to_dict())

- name: time-booked-after-leaving
  task: How many timesheet entries are dated after the employee left, per employee?
  steps:
    - |
      leavers = staff.loc[staff["left_on"].notna(), ["staff_id", "left_on"]]
      t = timesheets.merge(leavers, on="staff_id", how="inner")
      final(t[t["work_date"] > t["left_on"]].groupby("staff_id").size().to_dict())

- name: paid-in-first-quarter
  task: How much was paid in instalments from 1 January to 31 March 2024?
  steps:
    - |
      i = instalments.drop_duplicates()
      in_quarter = (i["paid_at"] >= "2024-01-01") & (i["paid_at"] < "2024-04-01")
      final(round(float(i.loc[in_quarter & (i["state"] == "paid"), "amount"].sum()), 2))

- name: orders-per-month
  task: Give the net order value for each month of 2024.
  steps:
    - |
      import pandas as pd

      def tidy(df):
          return df.assign(
              ordered=pd.to_datetime(df["ordered"], format="%d/%m/%Y"),
              amount=df["amount"].str.replace(",", "").astype(float),
          )

      monthly = orders.pipe(tidy).set_index("ordered").sort_index()["amount"].resample("MS").sum()
      final({k.strftime("%Y-%m"): round(v, 2) for k, v in monthly.items()})

- name: sector-totals-redone
  task: Give the total awarded per recipient sector, with missing sectors and recipients shown as Unknown.
  steps:
    - |
      joined = grants.merge(recipients, on="recipient_id", how="left")
      print(len(grants), len(joined))
      print(joined.groupby("sector")["awarded"].sum())
    - |
      # The join added rows, because the recipient file keeps old versions.
      latest = recipients.loc[recipients.groupby("recipient_id")["updated_on"].idxmax()]
      joined = grants.merge(latest, on="recipient_id", how="left")
      check("one row per grant", len(joined) == len(grants))
    - |
      final(joined.groupby(joined["sector"].fillna("Unknown"))["awarded"].sum().to_dict())

- name: grants-never-paid-sql
  task: How many active grants have had no paid instalment?
  steps:
    - |
      r = sql("""
          SELECT count(*) AS n FROM grants g
          WHERE g.status = 'active'
            AND NOT EXISTS (SELECT 1 FROM instalments i WHERE i.grant_id = g.grant_id AND i.state = 'paid')
      """)
      final(int(r["n"].iloc[0]))

- name: payments-before-award
  task: List any instalments dated before their grant was awarded.
  steps:
    - |
      x = instalments.drop_duplicates().merge(grants[["grant_id", "award_date"]], on="grant_id")
      early = x[x["paid_at"] < x["award_date"]]
      check("no instalment precedes its award", early.empty)
      final(early["instalment_id"].tolist())

- name: programme-status-pivot
  task: Tabulate the amount awarded by programme and status.
  steps:
    - |
      table = grants.pivot_table(index="programme", columns="status", values="awarded", aggfunc="sum", fill_value=0)
      final(table.reset_index())

- name: top-suppliers
  task: Name the five suppliers with the highest net order value.
  steps:
    - |
      names = contracts.drop_duplicates("supplier_no").set_index("supplier_no")["supplier"]
      key = orders["supplier_no"].astype(str).str.zfill(6)
      po = orders.assign(supplier=key.map(names), value=orders["amount"].str.replace(",", "").astype(float))
      check("every order has a supplier name", po["supplier"].notna().all())
      final(po.groupby("supplier")["value"].sum().nlargest(5).round(2).to_dict())

- name: largest-grant-per-programme-sql
  task: Give the largest grant of each programme, keeping ties.
  steps:
    - |
      final(sql("""
          SELECT programme, grant_id, awarded FROM (
              SELECT *, rank() OVER (PARTITION BY programme ORDER BY awarded DESC) AS r FROM grants
          ) WHERE r = 1 ORDER BY programme
      """))

- name: theme-shares
  task: What percentage of the money awarded falls under each theme, counting grants with no theme as their own group?
  steps:
    - |
      by_theme = grants.groupby("theme", dropna=False)["awarded"].sum()
      share = (100 * by_theme / by_theme.sum()).round(1).reset_index(name="percent")
      share["theme"] = share["theme"].fillna("No theme")
      final(share)

- name: statement-amount-differences
  task: Which statement lines differ in amount from the instalment they refer to?
  steps:
    - |
      lines = bank[bank["reference"].str.startswith("INST ")].copy()
      lines["instalment_id"] = lines["reference"].str[5:].astype(int)
      lines["debited"] = -lines["amount_cents"] / 100
    - |
      import numpy as np
      rec = lines.merge(instalments.drop_duplicates(), on="instalment_id", how="left", validate="many_to_one")
      check("every line has an instalment", rec["amount"].notna().all())
      off = rec[~np.isclose(rec["debited"], rec["amount"], rtol=0, atol=0.005)]
      final(off[["line_no", "instalment_id", "amount", "debited"]])

- name: bank-fees
  task: How much did the bank charge in fees, in euros?
  steps:
    - |
      print(bank.loc[~bank["reference"].str.startswith("INST"), "reference"].value_counts())
    - |
      fees = bank[bank["reference"].str.contains("bank fee", case=False)]
      check("all fees are debits", len(fees) > 0 and (fees["amount_cents"] < 0).all())
      final(float(-fees["amount_cents"].sum() / 100))

- name: weekend-payments
  task: What share of paid instalments was paid on a Saturday or Sunday?
  steps:
    - |
      paid = instalments[instalments.state == "paid"].drop_duplicates(subset="instalment_id")
      final(round(float((paid.paid_at.dt.dayofweek >= 5).mean()), 4))

- name: unused-contracts-sql
  task: Which contracts have no purchase order against them?
  steps:
    - |
      first = sql("SELECT contract_id FROM contracts WHERE contract_id NOT IN (SELECT contract_id FROM orders)")
      print(len(first), orders["contract_id"].isna().sum())
    - |
      # NOT IN finds nothing when the list holds a null, and the ids need tidying too.
      unused = sql("""
          SELECT c.contract_id FROM contracts c
          LEFT JOIN orders o ON upper(trim(o.contract_id)) = c.contract_id
          WHERE o.po_id IS NULL ORDER BY 1
      """)
      final(unused["contract_id"].tolist())

- name: hours-per-officer-loop
  task: For each grant officer, how many hours did anyone record on that officer's grants?
  steps:
    - |
      from collections import defaultdict
      officer = dict(zip(grants["grant_id"], grants["officer_id"]))
      totals = defaultdict(float)
      for row in timesheets.itertuples():
          if row.hours > 0 and row.grant_id in officer:
              totals[officer[row.grant_id]] += row.hours
      final(dict(sorted(totals.items())))

- name: possible-split-orders-sql
  task: Find pairs of positive orders to one supplier, raised by one person within 14 days, each under 10,000 but together over it.
  steps:
    - |
      final(sql("""
          WITH o AS (
              SELECT po_id, supplier_no, raised_by, strptime(ordered, '%d/%m/%Y') AS d,
                     CAST(replace(amount, ',', '') AS DOUBLE) AS v
              FROM orders
          )
          SELECT a.po_id AS first_po, b.po_id AS second_po, round(a.v + b.v, 2) AS together
          FROM o a JOIN o b ON a.supplier_no = b.supplier_no AND a.raised_by = b.raised_by AND a.po_id < b.po_id
          WHERE abs(date_diff('day', a.d, b.d)) <= 14 AND a.v < 10000 AND b.v < 10000 AND a.v + b.v > 10000
          ORDER BY 1, 2
      """))

- name: days-to-first-payment
  task: Among grants with a paid instalment, what is the median number of days from award to first payment?
  steps:
    - |
      first = instalments[instalments["state"] == "paid"].groupby("grant_id")["paid_at"].min()
      g = grants.set_index("grant_id").join(first, how="inner")
      final(float((g["paid_at"].dt.normalize() - g["award_date"]).dt.days.median()))

- name: weighted-hourly-rate
  task: What is the average hourly rate over all recorded hours?
  steps:
    - |
      import numpy as np
      t = timesheets[timesheets["hours"] != -1]
      rates = t["staff_id"].map(staff.set_index("staff_id")["hourly_rate"])
      final(round(float(np.average(rates, weights=t["hours"])), 2))

- name: grants-to-debarred-recipients
  task: How much was awarded to recipients after they were first put on the debarment list?
  steps:
    - |
      listed = debarred.assign(key=debarred["name"].str.casefold()).groupby("key", as_index=False)["listed_on"].min()
      who = recipients[["recipient_id", "name"]].drop_duplicates()
      who["key"] = who["name"].str.casefold()
      flagged = who.merge(listed, on="key")
    - |
      g = grants.merge(flagged, on="recipient_id")
      after = g[g["award_date"] > g["listed_on"]]
      final({"grants": len(after), "awarded": float(after["awarded"].sum())})

- name: drawdown-rate-sql
  task: For each programme, what percentage of the amount awarded has been paid?
  steps:
    - |
      final(sql("""
          WITH once AS (SELECT DISTINCT instalment_id, grant_id, amount FROM instalments WHERE state = 'paid'),
               per_grant AS (SELECT grant_id, sum(amount) AS paid FROM once GROUP BY grant_id)
          SELECT programme, round(100 * sum(coalesce(paid, 0)) / sum(awarded), 1) AS percent_paid
          FROM grants LEFT JOIN per_grant USING (grant_id)
          GROUP BY programme ORDER BY programme
      """))

- name: award-size-bands
  task: Count grants in the bands under 10,000, 10,000 to under 50,000, and 50,000 or more.
  steps:
    - |
      import numpy as np
      import pandas as pd
      band = pd.cut(grants["awarded"], [0, 10_000, 50_000, np.inf], right=False, labels=["small", "medium", "large"])
      counts = band.value_counts(sort=False)
      check("every grant is in a band", counts.sum() == len(grants))
      final({str(k): int(v) for k, v in counts.items()})

- name: orders-by-department-redone
  task: Give the net value of orders placed under a contract, per contracting department.
  steps:
    - |
      po = orders[orders["contract_id"].notna()].copy()
      po["value"] = po["amount"].str.replace(",", "").astype(float)
      m = po.merge(contracts, on="contract_id")
      print(len(po), len(m))
    - |
      print(sorted(set(po["contract_id"]) - set(contracts["contract_id"]))[:10])
    - |
      po["contract_id"] = po["contract_id"].str.upper().str.strip()
      m = po.merge(contracts, on="contract_id")
      check("no order is lost", len(m) == len(po))
      final(m.groupby("department")["value"].sum().round(2).to_dict())

- name: payments-without-approver
  task: How many paid instalments have no approver, and what do they come to?
  steps:
    - |
      instalments.drop_duplicates(inplace=True)
      bad = instalments[instalments["approved_by"].isna() & (instalments["state"] == "paid")]
      final({"count": len(bad), "amount": round(float(bad["amount"].sum()), 2)})

- name: lowest-running-balance-sql
  task: Starting from zero, on which day was the closing bank balance lowest, and what was it in euros?
  steps:
    - |
      r = sql("""
          WITH daily AS (SELECT booked_on, sum(amount_cents) AS net FROM bank GROUP BY booked_on)
          SELECT booked_on, sum(net) OVER (ORDER BY booked_on) / 100.0 AS balance
          FROM daily ORDER BY balance, booked_on LIMIT 1
      """)
      final({"day": str(r.loc[0, "booked_on"])[:10], "balance": float(r.loc[0, "balance"])})

- name: long-working-days
  task: On how many occasions did an employee record more than 12 hours in a day?
  steps:
    - |
      daily = timesheets[timesheets.hours > 0].groupby(["staff_id", "work_date"]).hours.sum()
      final(int((daily > 12).sum()))

- name: officer-approved-own-grant
  task: Which paid instalments were approved by the grant's own officer?
  steps:
    - |
      own = instalments.merge(grants, left_on=["grant_id", "approved_by"], right_on=["grant_id", "officer_id"])
      final(sorted(set(own.loc[own["state"] == "paid", "instalment_id"].tolist())))

- name: recipients-without-grants
  task: Name the recipients on file that have never been awarded a grant.
  steps:
    - |
      idle = set(recipients["recipient_id"]) - set(grants["recipient_id"])
      final(sorted(recipients.loc[recipients["recipient_id"].isin(idle), "name"].unique()))

- name: changed-bank-details-sql
  task: Which recipients changed their bank account between versions of their record?
  steps:
    - |
      final(sql("""
          SELECT recipient_id, name, updated_on FROM recipients
          QUALIFY iban <> lag(iban) OVER (PARTITION BY recipient_id ORDER BY updated_on)
          ORDER BY recipient_id
      """))

- name: debits-to-unknown-accounts
  task: How much was debited for instalments to accounts that no recipient has ever had on file?
  steps:
    - |
      out = bank.dropna(subset=["iban"])
      check("the lines with an account are the instalment lines",
            len(out) == bank["reference"].str.startswith("INST").sum())
      strange = out[~out["iban"].str.replace(" ", "").isin(recipients["iban"])]
      final({"lines": len(strange), "euros": round(float(-strange["amount_cents"].sum()) / 100, 2)})

- name: gaps-between-instalments
  task: What is the mean number of days between one paid instalment and the next with the same grant id?
  steps:
    - |
      import pandas as pd
      p = instalments.drop_duplicates().query("state == 'paid'").sort_values(["grant_id", "paid_at"])
      gaps = p.groupby("grant_id")["paid_at"].diff().dropna()
      final(round(gaps.mean() / pd.Timedelta(days=1), 1))

- name: orders-outside-contract-term
  task: How many orders quote a contract but are dated outside its term?
  steps:
    - |
      import pandas as pd
      po = orders.assign(
          contract_id=orders["contract_id"].str.strip().str.upper(),
          day=pd.to_datetime(orders["ordered"], dayfirst=True),
      )
      m = contracts[["contract_id", "starts", "ends"]].merge(po, on="contract_id", validate="one_to_many")
      final(int((~m["day"].between(m["starts"], m["ends"])).sum()))

- name: direct-award-share-sql
  task: For each department, what percentage of contract ceilings was awarded directly?
  steps:
    - |
      final(sql("""
          SELECT department,
                 round(100 * sum(CASE WHEN "procedure" = 'direct' THEN ceiling ELSE 0 END) / sum(ceiling), 1) AS pct
          FROM contracts GROUP BY ALL ORDER BY pct DESC
      """))

- name: first-digit-test
  task: Give the mean absolute deviation of the first digits of positive orders from Benford's law.
  steps:
    - |
      import numpy as np
      values = orders["amount"].apply(lambda s: float(s.replace(",", ""))).to_numpy()
      values = values[values > 0]
      digits = (values / 10 ** np.floor(np.log10(values))).astype(int)
      seen = np.bincount(digits, minlength=10)[1:] / len(digits)
      expected = np.log10(1 + 1 / np.arange(1, 10))
      final(round(float(np.abs(seen - expected).mean()), 4))

- name: time-on-unknown-grants
  task: List any timesheet entries booked to a grant id that is not in the register.
  steps:
    - |
      booked = timesheets.dropna(subset=["grant_id"])
      unknown = booked[~booked["grant_id"].isin(grants["grant_id"])]
      check("all booked grants are in the register", len(unknown) == 0)
      final(unknown)

- name: paid-and-hours-per-programme-sql
  task: For each programme in the register, give the amount paid and the staff hours recorded on its grants.
  steps:
    - |
      final(sql("""
          SELECT g.programme, round(sum(p.paid), 2) AS paid, sum(h.hours) AS hours
          FROM grants g
          LEFT JOIN (SELECT grant_id, sum(amount) AS paid FROM (SELECT DISTINCT * FROM instalments)
                     WHERE state = 'paid' GROUP BY 1) p ON p.grant_id = g.grant_id
          LEFT JOIN (SELECT grant_id, sum(hours) AS hours FROM timesheets
                     WHERE hours > 0 GROUP BY 1) h ON h.grant_id = g.grant_id
          GROUP BY 1 ORDER BY 1
      """))

- name: large-for-their-programme
  task: Which grants are more than four times the median award of their programme?
  steps:
    - |
      grants["typical"] = grants.groupby("programme")["awarded"].transform("median")
      final(grants.loc[grants["awarded"] > 4 * grants["typical"], ["grant_id", "programme", "awarded"]])

- name: mean-hours-redone
  task: What is the mean length of a filled-in timesheet entry?
  steps:
    - |
      mean_hours = timesheets["hours"].mean()
      print(mean_hours, timesheets["hours"].min())
    - |
      import numpy as np
      # -1 stands for an entry that was not filled in.
      mean_hours = timesheets["hours"].replace(-1, np.nan).mean()
      final(round(float(mean_hours), 3))

- name: paid-on-withdrawn-grants-sql
  task: How much was paid on grants that are now withdrawn?
  steps:
    - |
      unique_instalments = instalments.drop_duplicates()
      r = sql("""
          SELECT count(DISTINCT grant_id) AS grants, round(sum(amount), 2) AS paid
          FROM unique_instalments
          WHERE state = 'paid' AND grant_id IN (SELECT grant_id FROM grants WHERE status = 'withdrawn')
      """)
      final(r)

- name: spend-by-approver-grade
  task: Among approved orders, give the count and net value by the approver's grade.
  steps:
    - |
      approved = orders.join(staff.set_index("staff_id")[["grade"]], on="approved_by", how="inner")
      check("only unapproved orders are left out", len(approved) == orders["approved_by"].count())
      approved["value"] = approved["amount"].replace(",", "", regex=True).astype(float)
      final(approved.groupby("grade").agg(orders=("po_id", "size"), value=("value", "sum")).round(2).reset_index())

- name: recipients-in-many-programmes-sql
  task: Name the recipients on file that hold grants in at least four different programmes.
  steps:
    - |
      r = sql("""
          SELECT r.name, count(DISTINCT g.programme) AS programmes
          FROM grants g JOIN recipients r ON r.recipient_id = g.recipient_id
          GROUP BY r.recipient_id, r.name HAVING count(DISTINCT g.programme) >= 4 ORDER BY r.name
      """)
      final(r["name"].tolist())

- name: ledger-against-bank-by-year
  task: For each year, compare the instalments paid in the ledger with the instalment debits on the statement.
  steps:
    - |
      import pandas as pd
      paid = instalments.drop_duplicates().query("state == 'paid'")
      ledger = paid.groupby(paid["paid_at"].dt.year)["amount"].sum()
      debits = bank[bank["reference"].str.match(r"INST \d+")]
      banked = debits.groupby(debits["booked_on"].dt.year)["amount_cents"].sum().div(-100)
    - |
      both = pd.concat({"ledger": ledger, "bank": banked}, axis=1).fillna(0)
      both["difference"] = both["ledger"] - both["bank"]
      final(both.round(2).rename_axis("year").reset_index())

- name: overhead-share-sql
  task: For each department, what percentage of recorded hours was overhead work with no grant?
  steps:
    - |
      final(sql("""
          SELECT s.department,
                 round(100 * sum(t.hours) FILTER (WHERE t.grant_id IS NULL) / sum(t.hours), 1) AS overhead_pct
          FROM timesheets t JOIN staff s USING (staff_id)
          WHERE t.hours <> -1 GROUP BY s.department ORDER BY s.department
      """))

- name: order-supplier-differs-from-contract-sql
  task: List any orders placed with a supplier other than the one on the contract they quote.
  steps:
    - |
      pairs = sql("""
          SELECT o.po_id, o.supplier_no AS on_order, CAST(c.supplier_no AS INTEGER) AS on_contract
          FROM orders o JOIN contracts c ON upper(trim(o.contract_id)) = c.contract_id
      """)
      check("every order that quotes a contract was compared", len(pairs) == orders["contract_id"].notna().sum())
      final(pairs.loc[pairs["on_order"] != pairs["on_contract"], "po_id"].tolist())

- name: staff-cost-above-three-percent
  task: How many grants have recorded staff costs above 3% of the amount awarded?
  steps:
    - |
      work = timesheets.query("hours > 0").merge(staff[["staff_id", "hourly_rate"]], how="left")
      work["cost"] = work.eval("hours * hourly_rate")
      detail = grants.merge(work, on="grant_id", how="left")
      per_grant = detail.groupby("grant_id").agg(awarded=("awarded", "first"), cost=("cost", "sum"))
      check("all grants are kept", len(per_grant) == len(grants))
      final(int((per_grant["cost"] > 0.03 * per_grant["awarded"]).sum()))

- name: capital-grants-to-charities
  task: How much was awarded in grants marked Capital to recipients recorded as charities?
  steps:
    - |
      check("a recipient's sector never changes",
            (recipients.groupby("recipient_id")["sector"].nunique(dropna=False) == 1).all())
      charity_ids = recipients.loc[recipients["sector"] == "Charity", "recipient_id"]
      chosen = grants[(grants["theme"] == "Capital") & grants["recipient_id"].isin(charity_ids)]
      final(float(chosen["awarded"].sum()))
