- name: awarded-by-sector
  task: Give the total awarded to recipients currently on file as schools.
  kind: join-repeats
  steps:
    - |
      df = grants.merge(recipients, on="recipient_id", how="left")
    - |
      schools = df[df["sector"] == "School"]
      final(float(schools["awarded"].sum()))
  fixed:
    - |
      recipients = recipients.sort_values("updated_on").drop_duplicates("recipient_id", keep="last")
      df = grants.merge(recipients, on="recipient_id", how="left")
    - |
      schools = df[df["sector"] == "School"]
      final(float(schools["awarded"].sum()))

- name: awarded-and-paid-per-programme
  task: For each programme, give the amount awarded and the amount paid.
  kind: join-repeats
  steps:
    - |
      paid = sql("SELECT DISTINCT * FROM instalments WHERE state = 'paid'")
    - |
      final(sql("""
          SELECT g.programme, sum(g.awarded) AS awarded, round(sum(p.amount), 2) AS paid
          FROM grants g
          LEFT JOIN paid p ON p.grant_id = g.grant_id
          GROUP BY 1 ORDER BY 1
      """))
  fixed:
    - |
      paid = sql("SELECT DISTINCT * FROM instalments WHERE state = 'paid'")
    - |
      final(sql("""
          SELECT g.programme, sum(g.awarded) AS awarded, round(sum(p.amount), 2) AS paid
          FROM grants g
          LEFT JOIN (SELECT grant_id, sum(amount) AS amount FROM paid GROUP BY 1) p ON p.grant_id = g.grant_id
          GROUP BY 1 ORDER BY 1
      """))

- name: ceilings-of-debarred-suppliers
  task: What is the combined ceiling of contracts held by debarred suppliers?
  kind: join-repeats
  steps:
    - |
      import pandas as pd
      contracts["key"] = contracts["supplier"].str.upper()
      debarred["key"] = debarred["name"].str.upper()
      hits = pd.merge(contracts, debarred, on="key")
      check("some contracts are affected", len(hits) > 0)
      final(float(hits["ceiling"].sum()))
  fixed:
    - |
      import pandas as pd
      contracts["key"] = contracts["supplier"].str.upper()
      debarred["key"] = debarred["name"].str.upper()
      hits = pd.merge(contracts, debarred.drop_duplicates("key"), on="key")
      check("some contracts are affected", len(hits) > 0)
      final(float(hits["ceiling"].sum()))

- name: order-count-per-supplier
  task: Name the three suppliers with the most purchase orders, with their counts.
  kind: join-repeats
  steps:
    - |
      names = (
          contracts[["supplier_no", "supplier"]]
          .astype({"supplier_no": int})
          .set_index("supplier_no")
      )
      named = orders.join(names, on="supplier_no")
      final(named["supplier"].value_counts().head(3).to_dict())
  fixed:
    - |
      names = (
          contracts[["supplier_no", "supplier"]].drop_duplicates()
          .astype({"supplier_no": int})
          .set_index("supplier_no")
      )
      named = orders.join(names, on="supplier_no")
      final(named["supplier"].value_counts().head(3).to_dict())

- name: mean-award-of-grants-with-time
  task: What is the mean award of the grants that have hours recorded against them?
  kind: join-repeats
  steps:
    - |
      def with_time(g):
          worked = timesheets.loc[timesheets["hours"] > 0, ["grant_id"]].dropna()
          return g.merge(worked, on="grant_id")

      final(round(float(grants.pipe(with_time)["awarded"].mean()), 2))
  fixed:
    - |
      def with_time(g):
          worked = timesheets.loc[timesheets["hours"] > 0, ["grant_id"]].dropna()
          return g.merge(worked.drop_duplicates(), on="grant_id")

      final(round(float(grants.pipe(with_time)["awarded"].mean()), 2))

- name: ordered-under-frameworks
  task: What is the net value of orders placed under framework contracts?
  kind: join-loses
  steps:
    - |
      orders["value"] = orders["amount"].str.replace(",", "").astype(float)
      m = orders.merge(contracts, on="contract_id")
    - |
      final(round(float(m.query("procedure == 'framework'")["value"].sum()), 2))
  fixed:
    - |
      orders["value"] = orders["amount"].str.replace(",", "").astype(float)
      orders["contract_id"] = orders["contract_id"].str.strip().str.upper()
      m = orders.merge(contracts, on="contract_id")
    - |
      final(round(float(m.query("procedure == 'framework'")["value"].sum()), 2))

- name: debarred-recipient-awards
  task: How much has been awarded to recipients on the debarment list?
  kind: join-loses
  steps:
    - |
      listed = recipients[recipients["name"].isin(debarred["name"])]
      final(float(grants.loc[grants["recipient_id"].isin(listed["recipient_id"]), "awarded"].sum()))
  fixed:
    - |
      listed = recipients[recipients["name"].str.upper().isin(debarred["name"].str.upper())]
      final(float(grants.loc[grants["recipient_id"].isin(listed["recipient_id"]), "awarded"].sum()))

- name: debits-to-known-accounts
  task: How much, in euros, was debited to accounts on the recipient file?
  kind: join-loses
  steps:
    - |
      r = sql("""
          WITH accounts AS (SELECT DISTINCT iban FROM recipients)
          SELECT count(*) AS lines, -sum(b.amount_cents) / 100.0 AS euros
          FROM bank b JOIN accounts a ON a.iban = b.iban
      """)
      final(r)
  fixed:
    - |
      r = sql("""
          WITH accounts AS (SELECT DISTINCT iban FROM recipients)
          SELECT count(*) AS lines, -sum(b.amount_cents) / 100.0 AS euros
          FROM bank b JOIN accounts a ON a.iban = replace(b.iban, ' ', '')
      """)
      final(r)

- name: orders-to-direct-award-suppliers
  task: How many orders went to suppliers that hold a directly awarded contract?
  kind: join-loses
  steps:
    - |
      direct = contracts.loc[contracts["procedure"] == "direct", ["supplier_no", "supplier"]].drop_duplicates()
      po = orders.assign(supplier_no=orders["supplier_no"].astype(str))
    - |
      m = po.merge(direct, on="supplier_no", how="left")
      final(int(m["supplier"].notna().sum()))
  fixed:
    - |
      direct = contracts.loc[contracts["procedure"] == "direct", ["supplier_no", "supplier"]].drop_duplicates()
      po = orders.assign(supplier_no=orders["supplier_no"].astype(str).str.zfill(6))
    - |
      m = po.merge(direct, on="supplier_no", how="left")
      final(int(m["supplier"].notna().sum()))

- name: orders-per-contracting-department
  task: Count orders per contracting department, showing orders with no contract separately.
  kind: join-loses
  steps:
    - |
      department = dict(zip(contracts["contract_id"], contracts["department"]))
      orders["department"] = orders["contract_id"].str.strip().map(department).fillna("No contract")
      counts = orders["department"].value_counts()
      check("every order is counted", counts.sum() == len(orders))
      final(counts.to_dict())
  fixed:
    - |
      department = dict(zip(contracts["contract_id"], contracts["department"]))
      orders["department"] = orders["contract_id"].str.strip().str.upper().map(department).fillna("No contract")
      counts = orders["department"].value_counts()
      check("every order is counted", counts.sum() == len(orders))
      final(counts.to_dict())

- name: awards-split-by-theme
  task: Break all the money awarded down by theme.
  kind: null-group
  steps:
    - |
      final(grants.groupby("theme")["awarded"].sum().to_dict())
  fixed:
    - |
      final(grants.fillna({"theme": "No theme"}).groupby("theme")["awarded"].sum().to_dict())

- name: category-by-quarter
  task: Tabulate the whole year's net order value by category and quarter.
  kind: null-group
  steps:
    - |
      import pandas as pd
      po = orders.assign(
          value=pd.to_numeric(orders["amount"].str.replace(",", "")),
          quarter="Q" + pd.to_datetime(orders["ordered"], format="%d/%m/%Y").dt.quarter.astype(str),
          category=orders["category"].replace({"I.T.": "IT", "consultancy": "Consultancy"}),
      )
    - |
      table = po.pivot_table(index="category", columns="quarter", values="value", aggfunc="sum")
      final(table.round(2).reset_index())
  fixed:
    - |
      import pandas as pd
      po = orders.assign(
          value=pd.to_numeric(orders["amount"].str.replace(",", "")),
          quarter="Q" + pd.to_datetime(orders["ordered"], format="%d/%m/%Y").dt.quarter.astype(str),
          category=orders["category"].replace({"I.T.": "IT", "consultancy": "Consultancy"}).fillna("None given"),
      )
    - |
      table = po.pivot_table(index="category", columns="quarter", values="value", aggfunc="sum")
      final(table.round(2).reset_index())

- name: yearly-payments-from-approver-summary
  task: Give the total paid in instalments each year and the largest sum approved by one person.
  kind: null-group
  steps:
    - |
      paid = instalments.drop_duplicates().query("state == 'paid'").assign(year=lambda d: d["paid_at"].dt.year)
      summary = paid.groupby(["year", "approved_by"], as_index=False)["amount"].sum()
    - |
      final({
          "per_year": summary.groupby("year")["amount"].sum().round(2).to_dict(),
          "largest": float(summary.groupby("approved_by")["amount"].sum().max()),
      })
  fixed:
    - |
      paid = instalments.drop_duplicates().query("state == 'paid'").assign(year=lambda d: d["paid_at"].dt.year)
      summary = paid.groupby(["year", "approved_by"], as_index=False, dropna=False)["amount"].sum()
    - |
      final({
          "per_year": summary.groupby("year")["amount"].sum().round(2).to_dict(),
          "largest": float(summary.groupby("approved_by")["amount"].sum().max()),
      })

- name: charity-share-of-awards
  task: What percentage of all money awarded went to recipients recorded as charities?
  kind: null-group
  steps:
    - |
      sector = recipients.drop_duplicates("recipient_id").set_index("recipient_id")["sector"]
      totals = grants["awarded"].groupby(grants["recipient_id"].map(sector)).sum()
      final(round(float(100 * totals["Charity"] / totals.sum()), 1))
  fixed:
    - |
      sector = recipients.drop_duplicates("recipient_id").set_index("recipient_id")["sector"]
      totals = grants["awarded"].groupby(grants["recipient_id"].map(sector), dropna=False).sum()
      final(round(float(100 * totals["Charity"] / totals.sum()), 1))

- name: busiest-employees
  task: Name the three employees who recorded the most hours in all, with their hours.
  kind: null-group
  steps:
    - |
      import pandas as pd
      t = timesheets[timesheets["hours"] > 0]
      grid = pd.crosstab(t["staff_id"], t["grant_id"], values=t["hours"], aggfunc="sum")
      final(grid.sum(axis=1).nlargest(3).to_dict())
  fixed:
    - |
      import pandas as pd
      t = timesheets[timesheets["hours"] > 0]
      grid = pd.crosstab(t["staff_id"], t["grant_id"].fillna("overhead"), values=t["hours"], aggfunc="sum")
      final(grid.sum(axis=1).nlargest(3).to_dict())

- name: it-spend
  task: What is the net value of IT orders?
  kind: filter
  steps:
    - |
      it = orders[orders["category"] == "IT"]
      final(round(float(it["amount"].str.replace(",", "").astype(float).sum()), 2))
  fixed:
    - |
      it = orders[orders["category"].isin(["IT", "I.T."])]
      final(round(float(it["amount"].str.replace(",", "").astype(float).sum()), 2))

- name: consultancy-orders-over-limit
  task: How many consultancy orders are above 5,000?
  kind: filter
  steps:
    - |
      r = sql("""
          SELECT count(*) AS n FROM orders
          WHERE category = 'Consultancy' AND CAST(replace(amount, ',', '') AS DOUBLE) > 5000
      """)
      final(int(r.iloc[0, 0]))
  fixed:
    - |
      r = sql("""
          SELECT count(*) AS n FROM orders
          WHERE lower(category) = 'consultancy' AND CAST(replace(amount, ',', '') AS DOUBLE) > 5000
      """)
      final(int(r.iloc[0, 0]))

- name: northern-awards
  task: How much was awarded to recipients now in the North region?
  kind: filter
  steps:
    - |
      current = recipients.sort_values("updated_on").drop_duplicates("recipient_id", keep="last")
      north = current.query("region == 'North'")
    - |
      final(float(north.merge(grants, on="recipient_id")["awarded"].sum()))
  fixed:
    - |
      current = recipients.sort_values("updated_on").drop_duplicates("recipient_id", keep="last")
      current["region"] = current["region"].str.strip().str.title()
      north = current.query("region == 'North'")
    - |
      final(float(north.merge(grants, on="recipient_id")["awarded"].sum()))

- name: paid-net-of-cancellations
  task: How much was paid in instalments in 2023, leaving out cancelled ones?
  kind: filter
  steps:
    - |
      i = instalments.drop_duplicates("instalment_id")
      i = i[i["state"] != "canceled"]
      final(round(float(i.loc[i["paid_at"].dt.year == 2023, "amount"].sum()), 2))
  fixed:
    - |
      i = instalments.drop_duplicates("instalment_id")
      i = i[i["state"] != "cancelled"]
      final(round(float(i.loc[i["paid_at"].dt.year == 2023, "amount"].sum()), 2))

- name: fees-per-year
  task: Give the bank's fees for each year, in euros.
  kind: filter
  steps:
    - |
      fees = bank.loc[bank["reference"].str.contains("BANK FEE")]
      final((fees.groupby(fees["booked_on"].dt.year)["amount_cents"].sum() / -100).to_dict())
  fixed:
    - |
      fees = bank.loc[bank["reference"].str.contains("BANK FEE", case=False)]
      final((fees.groupby(fees["booked_on"].dt.year)["amount_cents"].sum() / -100).to_dict())

- name: mean-order-value
  task: What is the mean value of a purchase order, credits included?
  kind: conversion
  steps:
    - |
      import pandas as pd
      orders["value"] = pd.to_numeric(orders["amount"], errors="coerce")
    - |
      final(round(float(orders["value"].mean()), 2))
  fixed:
    - |
      import pandas as pd
      orders["value"] = pd.to_numeric(orders["amount"].str.replace(",", ""), errors="coerce")
    - |
      final(round(float(orders["value"].mean()), 2))

- name: orders-in-second-half
  task: How many orders were placed from July 2024 onwards?
  kind: conversion
  steps:
    - |
      import pandas as pd
      day = pd.to_datetime(orders["ordered"], errors="coerce")
      final(int((day >= "2024-07-01").sum()))
  fixed:
    - |
      import pandas as pd
      day = pd.to_datetime(orders["ordered"], format="%d/%m/%Y")
      final(int((day >= "2024-07-01").sum()))

- name: unapproved-order-value
  task: What is the net value of the orders that have no approver?
  kind: conversion
  steps:
    - |
      final(sql("""
          SELECT count(*) AS orders, round(sum(TRY_CAST(amount AS DOUBLE)), 2) AS value
          FROM orders WHERE approved_by IS NULL
      """))
  fixed:
    - |
      final(sql("""
          SELECT count(*) AS orders, round(sum(TRY_CAST(replace(amount, ',', '') AS DOUBLE)), 2) AS value
          FROM orders WHERE approved_by IS NULL
      """))

- name: recharge-in-whole-euros
  task: Price each filled-in timesheet entry to the nearest euro and give the total.
  kind: conversion
  steps:
    - |
      t = timesheets.query("hours > 0").merge(staff[["staff_id", "hourly_rate"]], on="staff_id")
      t["charge"] = (t["hours"] * t["hourly_rate"]).astype(int)
      final(int(t["charge"].sum()))
  fixed:
    - |
      t = timesheets.query("hours > 0").merge(staff[["staff_id", "hourly_rate"]], on="staff_id")
      t["charge"] = (t["hours"] * t["hourly_rate"]).round().astype(int)
      final(int(t["charge"].sum()))

- name: order-total-in-cents
  task: Give the exact net value of all orders in cents.
  kind: conversion
  steps:
    - |
      import numpy as np
      euros = np.array([float(a.replace(",", "")) for a in orders["amount"]])
      orders["cents"] = (euros * 100).astype("int64")
    - |
      final(int(orders["cents"].sum()))
  fixed:
    - |
      import numpy as np
      euros = np.array([float(a.replace(",", "")) for a in orders["amount"]])
      orders["cents"] = np.rint(euros * 100).astype("int64")
    - |
      final(int(orders["cents"].sum()))

- name: five-largest-orders
  task: List the five largest purchase orders.
  kind: order
  steps:
    - |
      top = orders.sort_values("amount", ascending=False).head(5)
      final(top[["po_id", "amount"]])
  fixed:
    - |
      top = orders.sort_values("amount", ascending=False, key=lambda s: s.str.replace(",", "").astype(float)).head(5)
      final(top[["po_id", "amount"]])

- name: paid-in-first-half
  task: How much was paid in instalments from 1 January to 30 June 2023 and from then to 30 September 2023?
  kind: order
  steps:
    - |
      paid = instalments.drop_duplicates().loc[lambda d: d["state"] == "paid"]

      def total(start, end):
          return round(float(paid.loc[paid["paid_at"].between(start, end), "amount"].sum()), 2)

      final({"first_half": total("2023-01-01", "2023-06-30"), "third_quarter": total("2023-07-01", "2023-09-30")})
  fixed:
    - |
      paid = instalments.drop_duplicates().loc[lambda d: d["state"] == "paid"]

      def total(start, end):
          return round(float(paid.loc[paid["paid_at"].dt.normalize().between(start, end), "amount"].sum()), 2)

      final({"first_half": total("2023-01-01", "2023-06-30"), "third_quarter": total("2023-07-01", "2023-09-30")})

- name: last-order-per-supplier
  task: Give the date of the most recent order to each supplier.
  kind: order
  steps:
    - |
      final(sql("""
          SELECT supplier_no, max(ordered) AS last_order
          FROM orders GROUP BY supplier_no ORDER BY supplier_no
      """))
  fixed:
    - |
      final(sql("""
          SELECT supplier_no, strftime(max(strptime(ordered, '%d/%m/%Y')), '%d/%m/%Y') AS last_order
          FROM orders GROUP BY supplier_no ORDER BY supplier_no
      """))

- name: payments-in-may
  task: How many instalments were paid in May 2024, and for how much?
  kind: order
  steps:
    - |
      final(sql("""
          SELECT count(*) AS payments, round(sum(amount), 2) AS paid
          FROM (SELECT DISTINCT * FROM instalments)
          WHERE state = 'paid' AND paid_at BETWEEN '2024-05-01' AND '2024-05-31'
      """))
  fixed:
    - |
      final(sql("""
          SELECT count(*) AS payments, round(sum(amount), 2) AS paid
          FROM (SELECT DISTINCT * FROM instalments)
          WHERE state = 'paid' AND CAST(paid_at AS DATE) BETWEEN '2024-05-01' AND '2024-05-31'
      """))

- name: year-end-orders
  task: How many orders were placed on or after 15 December 2024?
  kind: order
  steps:
    - |
      late = orders[orders["ordered"] >= "15/12/2024"]
      final(len(late))
  fixed:
    - |
      import pandas as pd
      late = orders[pd.to_datetime(orders["ordered"], format="%d/%m/%Y") >= "2024-12-15"]
      final(len(late))

- name: staff-who-never-approved
  task: How many employees have never approved a purchase order?
  kind: nulls
  steps:
    - |
      r = sql("""
          SELECT staff_id FROM staff
          WHERE staff_id NOT IN (SELECT approved_by FROM orders)
      """)
      final(len(r))
  fixed:
    - |
      r = sql("""
          SELECT staff_id FROM staff
          WHERE staff_id NOT IN (SELECT approved_by FROM orders WHERE approved_by IS NOT NULL)
      """)
      final(len(r))

- name: active-grants-without-time
  task: Which active grants have no timesheet entry?
  kind: nulls
  steps:
    - |
      r = sql("""
          WITH booked AS (SELECT DISTINCT grant_id FROM timesheets)
          SELECT grant_id FROM grants
          WHERE status = 'active' AND grant_id NOT IN (SELECT grant_id FROM booked)
          ORDER BY grant_id
      """)
      final(r["grant_id"].tolist())
  fixed:
    - |
      r = sql("""
          WITH booked AS (SELECT DISTINCT grant_id FROM timesheets WHERE grant_id IS NOT NULL)
          SELECT grant_id FROM grants
          WHERE status = 'active' AND grant_id NOT IN (SELECT grant_id FROM booked)
          ORDER BY grant_id
      """)
      final(r["grant_id"].tolist())

- name: unpaid-balance-of-active-grants
  task: What is the net amount still to be paid on active grants?
  kind: nulls
  steps:
    - |
      awarded = grants[grants["status"] == "active"].set_index("grant_id")["awarded"]
      paid = instalments.drop_duplicates().query("state == 'paid'").groupby("grant_id")["amount"].sum()
    - |
      balance = awarded - paid
      final(round(float(balance.sum()), 2))
  fixed:
    - |
      awarded = grants[grants["status"] == "active"].set_index("grant_id")["awarded"]
      paid = instalments.drop_duplicates().query("state == 'paid'").groupby("grant_id")["amount"].sum()
    - |
      balance = awarded - paid.reindex(awarded.index, fill_value=0)
      final(round(float(balance.sum()), 2))

- name: total-labour-cost
  task: What is the total cost of the filled-in timesheet entries?
  kind: nulls
  steps:
    - |
      t = timesheets[timesheets["hours"] > 0].copy()
      rates = t.merge(staff, on="staff_id", how="left")["hourly_rate"]
      t["cost"] = t["hours"] * rates
      final(round(float(t["cost"].sum()), 2))
  fixed:
    - |
      t = timesheets[timesheets["hours"] > 0].copy()
      rates = t.merge(staff, on="staff_id", how="left")["hourly_rate"]
      t["cost"] = t["hours"] * rates.to_numpy()
      final(round(float(t["cost"].sum()), 2))

- name: net-cash-movement
  task: Add up the monthly net movements on the bank account, in euros.
  kind: nulls
  steps:
    - |
      month = bank["booked_on"].dt.to_period("M")
      money_in = bank[bank["amount_cents"] > 0].groupby(month)["amount_cents"].sum()
      money_out = bank[bank["amount_cents"] < 0].groupby(month)["amount_cents"].sum()
    - |
      net = money_in + money_out
      final(float(net.sum() / 100))
  fixed:
    - |
      month = bank["booked_on"].dt.to_period("M")
      money_in = bank[bank["amount_cents"] > 0].groupby(month)["amount_cents"].sum()
      money_out = bank[bank["amount_cents"] < 0].groupby(month)["amount_cents"].sum()
    - |
      net = money_in.add(money_out, fill_value=0)
      final(float(net.sum() / 100))

- name: large-payments-all-approved
  task: Confirm that every paid instalment above 20,000 has an approver.
  kind: vacuous-check
  steps:
    - |
      large = instalments[(instalments["state"] == "PAID") & (instalments["amount"] > 20_000)]
      check("every large payment has an approver", large["approved_by"].notna().all())
      final("Every large payment has an approver.")
  fixed:
    - |
      large = instalments[(instalments["state"] == "paid") & (instalments["amount"] > 20_000)]
      check("there are large payments to test", len(large) > 0)
      final({"without_approver": int(large.loc[large["approved_by"].isna(), "instalment_id"].nunique())})

- name: no-time-after-leaving
  task: Confirm that no leaver has a timesheet entry dated after leaving.
  kind: vacuous-check
  steps:
    - |
      leavers = staff[staff["left_on"].notna() & (staff["left_on"] < "2024-01-01")]
      t = timesheets.merge(leavers, on="staff_id")
    - |
      check("all leavers' entries are on or before the leaving date", (t["work_date"] <= t["left_on"]).all())
      final({"late_entries": 0})
  fixed:
    - |
      leavers = staff[staff["left_on"].notna() & (staff["left_on"] < "2025-01-01")]
      t = timesheets.merge(leavers, on="staff_id")
    - |
      check("there are leavers' entries to test", len(t) > 0)
      final({"late_entries": int((t["work_date"] > t["left_on"]).sum())})

- name: debits-agree-with-ledger
  task: Confirm that each instalment debit on the statement equals the amount in the ledger.
  kind: vacuous-check
  steps:
    - |
      pairs = sql("""
          SELECT b.line_no, -b.amount_cents / 100.0 AS debited, i.amount
          FROM bank b JOIN (SELECT DISTINCT * FROM instalments) i ON b.reference = 'INST-' || i.instalment_id
      """)
    - |
      gap = (pairs["debited"] - pairs["amount"]).abs()
      check("every debit equals its instalment", (gap < 0.005).all())
      final({"mismatches": int((gap >= 0.005).sum())})
  fixed:
    - |
      pairs = sql("""
          SELECT b.line_no, -b.amount_cents / 100.0 AS debited, i.amount
          FROM bank b JOIN (SELECT DISTINCT * FROM instalments) i ON b.reference = 'INST ' || i.instalment_id
      """)
    - |
      gap = (pairs["debited"] - pairs["amount"]).abs()
      check("there are debits to compare", len(pairs) > 0)
      final({"mismatches": int((gap >= 0.005).sum())})

- name: big-orders-have-second-person
  task: Confirm that no order above 10,000 was approved by the person who raised it.
  kind: vacuous-check
  steps:
    - |
      import pandas as pd
      value = pd.to_numeric(orders["amount"], errors="coerce")
      big = orders[value > 10_000]
      check("no big order is self-approved", all(r.raised_by != r.approved_by for r in big.itertuples()))
      final({"self_approved": int((big["raised_by"] == big["approved_by"]).sum())})
  fixed:
    - |
      import pandas as pd
      value = pd.to_numeric(orders["amount"].str.replace(",", ""))
      big = orders[value > 10_000]
      check("there are big orders to test", len(big) > 0)
      final({"self_approved": int((big["raised_by"] == big["approved_by"]).sum())})

- name: closed-grants-within-award
  task: Confirm that no closed grant was paid more than its award.
  kind: vacuous-check
  steps:
    - |
      paid = instalments.drop_duplicates().query("state == 'paid'").groupby("grant_id")["amount"].sum()
      closed = grants.query("status == 'completed'").join(paid.rename("paid"), on="grant_id")
      over = closed[closed["paid"] > closed["awarded"] + 0.005]
      check("no closed grant is overpaid", over.empty)
      final(over["grant_id"].tolist())
  fixed:
    - |
      paid = instalments.drop_duplicates().query("state == 'paid'").groupby("grant_id")["amount"].sum()
      closed = grants.query("status == 'closed'").join(paid.rename("paid"), on="grant_id")
      over = closed[closed["paid"] > closed["awarded"] + 0.005]
      check("there are closed grants to test", not closed.empty)
      final(over["grant_id"].tolist())

- name: paid-per-year
  task: Give the amount paid in instalments in each year.
  kind: other
  steps:
    - |
      paid = instalments.query("state == 'paid'")
      final(paid.groupby(paid["paid_at"].dt.year)["amount"].sum().round(2).to_dict())
  fixed:
    - |
      paid = instalments.drop_duplicates().query("state == 'paid'")
      final(paid.groupby(paid["paid_at"].dt.year)["amount"].sum().round(2).to_dict())

- name: mean-entry-by-department
  task: Give the mean length of a timesheet entry in each department.
  kind: other
  steps:
    - |
      final(sql("""
          SELECT s.department, round(avg(t.hours), 2) AS mean_hours
          FROM timesheets t JOIN staff s USING (staff_id)
          GROUP BY 1 ORDER BY 1
      """))
  fixed:
    - |
      final(sql("""
          SELECT s.department, round(avg(t.hours), 2) AS mean_hours
          FROM timesheets t JOIN staff s USING (staff_id)
          WHERE t.hours >= 0
          GROUP BY 1 ORDER BY 1
      """))

- name: recipients-per-current-region
  task: Count the recipients in each region, using their current record.
  kind: other
  steps:
    - |
      current = recipients.drop_duplicates("recipient_id", keep="last")
      check("one row per recipient", current["recipient_id"].is_unique)
      final(current["region"].str.strip().str.title().value_counts().sort_index().to_dict())
  fixed:
    - |
      current = recipients.sort_values("updated_on").drop_duplicates("recipient_id", keep="last")
      check("one row per recipient", current["recipient_id"].is_unique)
      final(current["region"].str.strip().str.title().value_counts().sort_index().to_dict())

- name: active-awards-after-dropna
  task: How many grants are active, and what were they awarded in total?
  kind: other
  steps:
    - |
      clean = grants.dropna()
    - |
      active = clean[clean["status"] == "active"]
      final({"grants": len(active), "awarded": float(active["awarded"].sum())})
  fixed:
    - |
      clean = grants.dropna(subset=["status", "awarded"])
    - |
      active = clean[clean["status"] == "active"]
      final({"grants": len(active), "awarded": float(active["awarded"].sum())})

- name: march-orders
  task: How many orders were placed in March 2024?
  kind: other
  steps:
    - |
      import pandas as pd
      orders["day"] = pd.to_datetime(orders["ordered"], format="mixed")
      check("every date was read", orders["day"].notna().all())
      final(int((orders["day"].dt.month == 3).sum()))
  fixed:
    - |
      import pandas as pd
      orders["day"] = pd.to_datetime(orders["ordered"], format="%d/%m/%Y")
      check("every date was read", orders["day"].notna().all())
      final(int((orders["day"].dt.month == 3).sum()))

- name: paid-after-removing-repeats
  task: How much was paid on grants in the Youth programme, counting each instalment once?
  kind: other
  steps:
    - |
      paid = instalments[instalments["state"] == "paid"].drop_duplicates(["grant_id", "amount"])
      youth = grants.loc[grants["programme"] == "Youth", "grant_id"]
      final(round(float(paid.loc[paid["grant_id"].isin(youth), "amount"].sum()), 2))
  fixed:
    - |
      paid = instalments[instalments["state"] == "paid"].drop_duplicates("instalment_id")
      youth = grants.loc[grants["programme"] == "Youth", "grant_id"]
      final(round(float(paid.loc[paid["grant_id"].isin(youth), "amount"].sum()), 2))

- name: mean-payments-per-grant
  task: What is the mean number of paid instalments per grant, over all grants in the register?
  kind: other
  steps:
    - |
      r = sql("""
          WITH counts AS (
              SELECT g.grant_id, count(DISTINCT i.instalment_id) AS n
              FROM grants g LEFT JOIN instalments i ON i.grant_id = g.grant_id
              WHERE i.state = 'paid'
              GROUP BY g.grant_id
          )
          SELECT round(avg(n), 3) AS mean_n FROM counts
      """)
      final(float(r["mean_n"].iloc[0]))
  fixed:
    - |
      r = sql("""
          WITH counts AS (
              SELECT g.grant_id, count(DISTINCT i.instalment_id) AS n
              FROM grants g LEFT JOIN instalments i ON i.grant_id = g.grant_id
                  AND i.state = 'paid'
              GROUP BY g.grant_id
          )
          SELECT round(avg(n), 3) AS mean_n FROM counts
      """)
      final(float(r["mean_n"].iloc[0]))

- name: awards-by-programme-and-year
  task: Tabulate the total awarded by programme and year of award.
  kind: other
  steps:
    - |
      grants["year"] = grants["award_date"].dt.strftime("%Y")
      table = grants.pivot_table(index="programme", columns="year", values="awarded")
      final(table.round(2).reset_index())
  fixed:
    - |
      grants["year"] = grants["award_date"].dt.strftime("%Y")
      table = grants.pivot_table(index="programme", columns="year", values="awarded", aggfunc="sum")
      final(table.round(2).reset_index())

- name: net-orders-per-raiser
  task: Name the three employees whose orders have the highest value net of credits.
  kind: other
  steps:
    - |
      orders["value"] = orders["amount"].str.replace(r"[^0-9.]", "", regex=True).astype(float)
      final(orders.groupby("raised_by")["value"].sum().nlargest(3).round(2).to_dict())
  fixed:
    - |
      orders["value"] = orders["amount"].str.replace(r"[^0-9.-]", "", regex=True).astype(float)
      final(orders.groupby("raised_by")["value"].sum().nlargest(3).round(2).to_dict())

- name: orders-not-approved-by-finance
  task: How many orders lack an approval from someone in Finance?
  kind: other
  steps:
    - |
      r = sql("""
          SELECT count(*) AS n
          FROM orders o LEFT JOIN staff s ON s.staff_id = o.approved_by
          WHERE s.department <> 'Finance'
      """)
      final(int(r["n"].iloc[0]))
  fixed:
    - |
      r = sql("""
          SELECT count(*) AS n
          FROM orders o LEFT JOIN staff s ON s.staff_id = o.approved_by
          WHERE s.department IS DISTINCT FROM 'Finance'
      """)
      final(int(r["n"].iloc[0]))
