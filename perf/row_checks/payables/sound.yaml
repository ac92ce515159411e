- name: approved-total-by-currency
  task: Give the net total of approved invoices in each currency.
  steps:
    - |
      approved = invoices[invoices["status"] == "approved"]
      final(approved.groupby("currency")["amount"].sum().round(2).to_dict())

- name: approved-spend-in-euros
  task: What is the net value of approved invoices in euros, at the rate of the invoice month?
  steps:
    - |
      import pandas as pd
      inv = invoices.query("status == 'approved'").copy()
      inv["month"] = inv["invoice_date"].dt.strftime("%Y-%m")
      inv = pd.merge(inv, fx_rates, on=["month", "currency"], how="left", validate="m:1")
      print(inv.loc[inv["eur_per_unit"].isna(), "currency"].value_counts())
    - |
      inv.loc[inv["currency"] == "EUR", "eur_per_unit"] = 1.0
      check("every invoice has a rate", inv["eur_per_unit"].notna().all())
      final(round(float((inv["amount"] * inv["eur_per_unit"]).sum()), 2))

- name: top-five-euro-vendors
  task: Name the five vendors with the highest net total of approved EUR invoices.
  steps:
    - |
      current = vendors.sort_values("updated_at").drop_duplicates("vendor_id", keep="last")
      top = (
          invoices.loc[(invoices.status == "approved") & (invoices.currency == "EUR")]
          .groupby("vendor_id", as_index=False)["amount"].sum()
          .nlargest(5, "amount")
          .merge(current[["vendor_id", "vendor_name"]], on="vendor_id", how="left")
      )
      final(top.fillna({"vendor_name": "(not in master)"}))

- name: invoices-from-unknown-vendors
  task: How many invoices name a vendor that is not in the vendor master, and which vendor ids are they?
  steps:
    - |
      unknown = invoices[~invoices["vendor_id"].isin(vendors["vendor_id"])]
      final({"invoices": len(unknown), "vendor_ids": sorted(unknown["vendor_id"].unique())})

- name: dormant-vendors-sql
  task: List the vendors in the master that sent no invoice.
  steps:
    - |
      final(sql("""
          SELECT DISTINCT v.vendor_id, v.vendor_name
          FROM vendors v LEFT JOIN invoices i ON i.vendor_id = v.vendor_id
          WHERE i.invoice_id IS NULL
          ORDER BY 1
      """))

- name: duplicate-invoice-pairs
  task: Find pairs of invoices with the same vendor, amount and invoice number, however the number was typed.
  steps:
    - |
      keyed = invoices.assign(number=invoices["invoice_no"].str.replace(r"\D", "", regex=True))
      keyed = keyed[["invoice_id", "vendor_id", "number", "amount"]]
      pairs = keyed.merge(keyed, on=["vendor_id", "number", "amount"], suffixes=("_first", "_again"))
      pairs = pairs[pairs["invoice_id_first"] < pairs["invoice_id_again"]]
      final(pairs.reset_index(drop=True))

- name: cash-paid-by-currency
  task: How much was paid in each currency over the whole payment file?
  steps:
    - |
      print(payments.groupby("currency")["amount"].sum())
      print(len(payments), payments["payment_id"].nunique())
    - |
      # Some rows were exported twice, so the first totals are too high.
      pay = payments.drop_duplicates()
      check("one row per payment", pay["payment_id"].is_unique)
      final(pay.groupby("currency")["amount"].sum().round(2).to_dict())

- name: overpaid-invoices
  task: Which invoices were paid more than their amount?
  steps:
    - |
      paid = (payments.drop_duplicates("payment_id").dropna(subset=["invoice_id"])
              .astype({"invoice_id": "int64"}).groupby("invoice_id")["amount"].sum().rename("paid"))
      both = invoices.join(paid, on="invoice_id", how="inner")
      over = both[both["paid"] - both["amount"] > 0.01]
      final(over[["invoice_id", "currency", "amount", "paid"]])

- name: unpaid-approved-count
  task: How many approved invoices, leaving out credit notes, have no payment recorded against them?
  steps:
    - |
      due = invoices[(invoices["status"] == "approved") & (invoices["amount"] > 0)]
      marked = due.merge(payments[["invoice_id", "payment_id"]], on="invoice_id", how="left", indicator=True)
      final(int((marked["_merge"] == "left_only").sum()))

- name: unpaid-by-currency-sql
  task: Total, per currency, the approved positive invoices that have no payment recorded against them.
  steps:
    - |
      unpaid = sql("""
          SELECT currency, count(*) AS invoices, round(sum(amount), 2) AS total
          FROM invoices i
          WHERE status = 'approved' AND amount > 0
            AND NOT EXISTS (SELECT 1 FROM payments p WHERE p.invoice_id = i.invoice_id)
          GROUP BY currency ORDER BY currency
      """)
      final(unpaid)

- name: expenses-by-category
  task: Total the expense claims by category, showing claims without a category separately.
  steps:
    - |
      print(expenses["category"].value_counts(dropna=False))
      print(expenses["amount"].head(10))
    - |
      ex = expenses.copy()
      ex["amount"] = ex["amount"].str.replace(",", "").astype(float)
      ex["category"] = ex["category"].str.strip().str.title().replace({"Hotels": "Hotel"}).fillna("None given")
      totals = ex.groupby("category")["amount"].sum()
      check("categories add up to all claims", abs(totals.sum() - ex["amount"].sum()) < 0.01)
      final(totals.round(2).to_dict())

- name: expenses-by-division
  task: Total the expense claims by the division of the claimant.
  steps:
    - |
      import pandas as pd

      def tidy(df):
          return df.assign(
              employee_id=df["employee_id"].str.strip().str.upper(),
              amount=pd.to_numeric(df["amount"].str.replace(",", "", regex=False)),
          )

      joined = (expenses.pipe(tidy)
                .merge(employees[["employee_id", "cost_centre"]], on="employee_id")
                .merge(cost_centres, on="cost_centre"))
      check("no claim was lost or repeated", len(joined) == len(expenses))
      final(joined.groupby("division")["amount"].sum().round(2).to_dict())

- name: paid-after-leaving
  task: Which employees were paid for a month after the month they left, and how much net pay was that?
  steps:
    - |
      leavers = employees[employees["leave_date"].notna()].copy()
      leavers["emp_no"] = leavers["employee_id"].str[1:].astype(int)
      leavers["last_period"] = leavers["leave_date"].dt.strftime("%Y-%m")
      slips = leavers.merge(payroll, on="emp_no")
      late = slips[slips["period"] > slips["last_period"]]
      final(late.groupby("employee_id")["net_pay"].sum().round(2).to_dict())

- name: ghost-employees-sql
  task: Find payroll numbers with no employee record and give their net pay.
  steps:
    - |
      final(sql("""
          SELECT p.emp_no, count(*) AS payslips, sum(p.net_pay) AS net_pay
          FROM payroll p
          ANTI JOIN employees e ON CAST(substr(e.employee_id, 2) AS INTEGER) = p.emp_no
          GROUP BY p.emp_no
      """))

- name: vendor-shares-staff-account
  task: Which vendors have ever had the same bank account as an employee?
  steps:
    - |
      first_try = vendors.merge(employees, on="bank_account")
      print(first_try[["vendor_id", "employee_id", "bank_account"]])
      print(vendors["bank_account"].str.len().value_counts(dropna=False))
    - |
      # The first try paired blank accounts with each other and missed accounts typed with spaces.
      def accounts(df, key):
          df = df.dropna(subset=["bank_account"])
          return df[[key]].assign(account=df["bank_account"].str.replace(" ", "").str.upper())

      hits = accounts(vendors, "vendor_id").merge(accounts(employees, "employee_id"), on="account")
      final(hits.drop_duplicates().sort_values("vendor_id"))

- name: staff-sharing-accounts-sql
  task: List pairs of employees who are paid into the same bank account.
  steps:
    - |
      final(sql("""
          SELECT a.employee_id AS first_id, b.employee_id AS second_id, a.bank_account
          FROM employees a JOIN employees b
            ON a.bank_account = b.bank_account AND a.employee_id < b.employee_id
          ORDER BY 1
      """))

- name: budget-against-actual
  task: For each cost centre, compare the yearly budget with the approved invoices coded to it, in euros.
  steps:
    - |
      import numpy as np
      inv = invoices[invoices.status.eq("approved")].assign(month=lambda d: d.invoice_date.dt.strftime("%Y-%m"))
      inv = inv.merge(fx_rates, how="left", on=["currency", "month"])
      inv["eur"] = np.where(inv.currency == "EUR", inv.amount, inv.amount * inv.eur_per_unit)
      check("all invoices converted", inv.eur.notna().all())
      print("not coded to a cost centre:", inv.loc[inv.cost_centre.isna(), "eur"].sum())
    - |
      actual = inv[inv.cost_centre.notna()].groupby("cost_centre").eur.sum()
      plan = budgets.groupby("cc_code", as_index=False).budget_eur.sum()
      plan["cost_centre"] = plan.cc_code.astype(str).str.zfill(4)
      plan["actual_eur"] = plan.cost_centre.map(actual).fillna(0).round(2)
      plan["left_eur"] = plan.budget_eur - plan.actual_eur
      final(plan[["cost_centre", "budget_eur", "actual_eur", "left_eur"]])

- name: budget-by-division-sql
  task: What is the yearly budget of each division?
  steps:
    - |
      result = sql("""
          SELECT c.division, sum(b.budget_eur) AS budget_eur
          FROM cost_centres c JOIN budgets b ON b.cc_code = CAST(c.cost_centre AS INTEGER)
          GROUP BY 1 ORDER BY 2 DESC
      """)
      check("divisions add up to the whole budget", result["budget_eur"].sum() == budgets["budget_eur"].sum())
      final(result)

- name: second-quarter-payments
  task: How many payments were made from 1 April to 30 June 2024?
  steps:
    - |
      import pandas as pd
      when = pd.to_datetime(payments["paid_at"])
      in_quarter = (when >= "2024-04-01") & (when < "2024-07-01")
      final(int(payments.loc[in_quarter, "payment_id"].nunique()))

- name: watch-list-invoices
  task: Count the invoices from each of the watch-list vendors V004, V017, V066 and V120.
  steps:
    - |
      watch = ["V004", "V017", "V066", "V120"]
      hits = invoices[invoices["vendor_id"].isin(watch)]
      final(hits["vendor_id"].value_counts().reindex(watch, fill_value=0).to_dict())

- name: cancelled-but-paid
  task: List any cancelled invoices that were paid.
  steps:
    - |
      cancelled = invoices[invoices["status"] == "cancelled"]
      check("there are cancelled invoices to test", len(cancelled) > 0)
      check("payment references do match invoices", payments["invoice_id"].dropna().isin(invoices["invoice_id"]).all())
      paid = cancelled[cancelled["invoice_id"].isin(payments["invoice_id"])]
      check("no cancelled invoice was paid", paid.empty)
      final(paid["invoice_id"].tolist())

- name: paid-before-invoiced-sql
  task: How many payments were made before the date of their invoice?
  steps:
    - |
      early = sql("""
          SELECT DISTINCT p.payment_id
          FROM payments p JOIN invoices i USING (invoice_id)
          WHERE CAST(p.paid_at AS TIMESTAMP) < i.invoice_date
      """)
      check("no payment comes before its invoice", len(early) == 0)
      final(len(early))

- name: late-settlement-share
  task: Of the invoices with a payment, what percentage had their last payment on a day after the due date?
  steps:
    - |
      import pandas as pd
      pay = payments[payments["invoice_id"].notna()].assign(day=lambda d: pd.to_datetime(d["paid_at"]).dt.normalize())
      last = pay.groupby("invoice_id", as_index=False)["day"].max()
      settled = pd.merge(invoices, last, on="invoice_id", validate="one_to_one")
      final(round(100 * float((settled["day"] > settled["due_date"]).mean()), 1))

- name: payment-method-counts
  task: How many payments were made by each method?
  steps:
    - |
      counts = payments.drop_duplicates(subset="payment_id")["method"].str.strip().str.lower().value_counts()
      final({method: int(n) for method, n in counts.items()})

- name: vendors-by-country
  task: How many vendors are there in each country?
  steps:
    - |
      print(vendors["country"].unique())
    - |
      names = {"germany": "Germany", "de": "Germany", "france": "France", "uk": "United Kingdom",
               "united kingdom": "United Kingdom", "usa": "United States"}
      country = vendors["country"].str.lower().map(names)
      check("every spelling is covered", country.notna().all())
      final(vendors.groupby(country)["vendor_id"].nunique().to_dict())

- name: euro-spend-by-category-sql
  task: Total the approved EUR invoices by vendor category, keeping those whose category is unknown.
  steps:
    - |
      final(sql("""
          WITH latest AS (
              SELECT * FROM vendors
              QUALIFY row_number() OVER (PARTITION BY vendor_id ORDER BY updated_at DESC) = 1
          )
          SELECT coalesce(v.category, 'Unknown') AS category, round(sum(i.amount), 2) AS total
          FROM invoices i LEFT JOIN latest v USING (vendor_id)
          WHERE i.status = 'approved' AND i.currency = 'EUR'
          GROUP BY 1 ORDER BY total DESC
      """))

- name: blocked-vendor-invoices
  task: How many approved invoices come from vendors whose current record is blocked?
  steps:
    - |
      current = vendors.loc[vendors.groupby("vendor_id")["updated_at"].idxmax()]
      blocked = current.loc[current["blocked"], ["vendor_id", "vendor_name"]]
      hits = blocked.merge(invoices.query("status == 'approved'"), on="vendor_id")
      final(len(hits))

- name: gross-pay-by-month
  task: Give gross pay, base plus overtime, for each payroll month.
  steps:
    - |
      gross = payroll["base_pay"] + payroll["overtime"].fillna(0)
      final(gross.groupby(payroll["period"]).sum().round(2).to_dict())

- name: payslips-add-up
  task: Confirm that net pay is base pay plus overtime less tax on every payslip.
  steps:
    - |
      import numpy as np
      expected = payroll[["base_pay", "overtime"]].sum(axis=1) - payroll["tax"]
      wrong = payroll[~np.isclose(expected, payroll["net_pay"], atol=0.011, rtol=0)]
      check("every payslip adds up", len(wrong) == 0)
      final({"tested": len(payroll), "exceptions": len(wrong)})

- name: average-overtime-when-paid
  task: On payslips that include overtime, what is the average overtime payment?
  steps:
    - |
      final(round(float(payroll["overtime"].mean()), 2))

- name: effective-tax-rate-sql
  task: What percentage of total gross pay was withheld as tax?
  steps:
    - |
      row = sql("SELECT 100 * sum(tax) / sum(base_pay + coalesce(overtime, 0)) AS pct FROM payroll")
      final(round(float(row["pct"].iloc[0]), 2))

- name: headcount-by-cost-centre
  task: Give the number of employees still employed in every cost centre, including those with none.
  steps:
    - |
      active = employees[employees["leave_date"].isna()]
      both = cost_centres.merge(active, on="cost_centre", how="left", suffixes=("", "_employee"))
      final(both.groupby("name")["employee_id"].count().to_dict())

- name: paid-more-than-manager
  task: How many employees on file have a higher salary than their manager?
  steps:
    - |
      pairs = employees.merge(employees, left_on="manager_id", right_on="employee_id", suffixes=("", "_boss"))
      check("only the head of the company has no manager", len(pairs) == len(employees) - 1)
      final(int((pairs["salary"] > pairs["salary_boss"]).sum()))

- name: large-claims-without-receipt
  task: Count and total the claims above 250 euros that are not marked as having a receipt.
  steps:
    - |
      amount = expenses["amount"].map(lambda text: float(str(text).replace(",", "")))
      has_receipt = expenses["receipt"].fillna("").str.lower().isin(["y", "yes"])
      flagged = amount[(amount > 250) & ~has_receipt]
      final({"claims": int(flagged.size), "total": round(float(flagged.sum()), 2)})

- name: weekend-claims
  task: How many expense claims are dated on a Saturday or Sunday?
  steps:
    - |
      import pandas as pd
      guess = pd.to_datetime(expenses["spent_on"], format="%m/%d/%Y", errors="coerce")
      print("not parsed:", guess.isna().sum())
    - |
      # The dates are day first.
      spent = pd.to_datetime(expenses["spent_on"], format="%d/%m/%Y")
      final(int((spent.dt.dayofweek >= 5).sum()))

- name: monthly-expenses-sql
  task: Total the expense claims for each month.
  steps:
    - |
      final(sql("""
          SELECT strftime(strptime(spent_on, '%d/%m/%Y'), '%Y-%m') AS month,
                 round(sum(CAST(replace(amount, ',', '') AS DOUBLE)), 2) AS total
          FROM expenses GROUP BY 1 ORDER BY 1
      """))

- name: invoice-counts-by-quarter-and-status
  task: Tabulate the number of invoices by quarter and status.
  steps:
    - |
      table = invoices.assign(quarter=invoices["invoice_date"].dt.quarter).pivot_table(
          index="quarter", columns="status", values="invoice_id", aggfunc="count", fill_value=0)
      check("the table covers every invoice", table.to_numpy().sum() == len(invoices))
      final(table.reset_index())

- name: first-digit-shares
  task: Give the share of each leading digit among positive invoice amounts next to the share Benford's law expects.
  steps:
    - |
      import numpy as np
      import pandas as pd
      values = invoices.loc[invoices["amount"] > 0, "amount"].to_numpy()
      digits = (values / 10 ** np.floor(np.log10(values))).astype(int)
      seen = np.bincount(digits, minlength=10)[1:] / len(values)
      d = np.arange(1, 10)
      final(pd.DataFrame({"digit": d, "observed": seen.round(4), "expected": np.log10(1 + 1 / d).round(4)}))

- name: invoices-per-approver
  task: Count approved invoices per approver, with a line for those that have no approver.
  steps:
    - |
      counts = (invoices[invoices["status"] == "approved"]
                .groupby("approver_id", dropna=False).size().reset_index(name="invoices"))
      counts["name"] = counts["approver_id"].map(employees.set_index("employee_id")["name"]).fillna("No approver")
      final(counts)

- name: approved-by-a-leaver-sql
  task: How many approved invoices are dated after their approver had left?
  steps:
    - |
      found = sql("""
          SELECT i.invoice_id
          FROM invoices i JOIN employees e ON e.employee_id = i.approver_id
          WHERE i.status = 'approved' AND i.invoice_date > e.leave_date
      """)
      final(len(found))

- name: year-end-ageing
  task: Age the approved positive EUR invoices still open at the end of 31 December 2024 by days past due.
  steps:
    - |
      import numpy as np
      import pandas as pd
      pay = payments.drop_duplicates().dropna(subset="invoice_id")
      pay = pay[pd.to_datetime(pay["paid_at"]).dt.year <= 2024]
      paid = pay.groupby("invoice_id")["amount"].sum()
    - |
      book = invoices.query("status == 'approved' and currency == 'EUR' and amount > 0").copy()
      book["open"] = book["amount"] - book["invoice_id"].map(paid).fillna(0)
      book = book[book["open"] > 0.005]
      days = (pd.Timestamp("2024-12-31") - book["due_date"]).dt.days
      book["age"] = pd.cut(days, [-np.inf, 0, 30, 90, np.inf], labels=["not due", "1-30", "31-90", "over 90"])
    - |
      ageing = book.groupby("age", observed=False)["open"].sum()
      check("the bands add up", np.isclose(ageing.sum(), book["open"].sum()))
      final({str(band): round(float(total), 2) for band, total in ageing.items()})

- name: euro-payments-per-vendor
  task: Which three vendor ids received the most in EUR payments that reference an invoice?
  steps:
    - |
      lines = invoices[["invoice_id", "vendor_id"]].merge(payments.drop_duplicates(), on="invoice_id")
      totals = lines[lines["currency"] == "EUR"].groupby("vendor_id")["amount"].sum()
      final(totals.sort_values(ascending=False).head(3).round(2).to_dict())

- name: instalment-invoices-sql
  task: How many invoices were paid in more than one payment?
  steps:
    - |
      n = sql("""
          SELECT count(*) AS n FROM (
              SELECT invoice_id FROM payments WHERE invoice_id IS NOT NULL
              GROUP BY invoice_id HAVING count(DISTINCT payment_id) > 1
          )
      """)["n"][0]
      final(int(n))

- name: payments-without-reference
  task: List the payments that cannot be tied to any invoice.
  steps:
    - |
      known = set(invoices["invoice_id"])
      loose = payments[~payments["invoice_id"].isin(known)].drop_duplicates("payment_id")
      final(loose[["payment_id", "paid_at", "currency", "amount"]])

- name: bank-account-changes
  task: Which vendors changed their bank account, and on what date?
  steps:
    - |
      changes = {}
      for vendor_id, rows in vendors.sort_values("updated_at").groupby("vendor_id"):
          if rows["bank_account"].nunique() > 1:
              changes[vendor_id] = rows["updated_at"].iloc[-1].strftime("%Y-%m-%d")
      final(changes)

- name: terms-in-force
  task: For invoices from vendors in the master, count them by the payment terms in force on the invoice date.
  steps:
    - |
      import pandas as pd
      known = invoices[invoices["vendor_id"].isin(vendors["vendor_id"])].sort_values("invoice_date")
      history = vendors[["vendor_id", "updated_at", "terms_days"]].sort_values("updated_at")
      dated = pd.merge_asof(known, history, left_on="invoice_date", right_on="updated_at", by="vendor_id")
      check("each invoice found its terms", dated["terms_days"].notna().all())
      final({int(days): int(n) for days, n in dated["terms_days"].value_counts().sort_index().items()})

- name: consulting-spend-redone
  task: What is the net total of approved EUR invoices from consulting vendors?
  steps:
    - |
      eur = invoices[(invoices["currency"] == "EUR") & (invoices["status"] == "approved")]
      merged = eur.merge(vendors, on="vendor_id", how="left")
      print(len(eur), len(merged), merged.loc[merged["category"] == "Consulting", "amount"].sum())
    - |
      # The master holds old versions of some vendors, which repeated their invoices.
      latest = vendors.sort_values("updated_at", ascending=False).drop_duplicates("vendor_id")
      merged = eur.merge(latest, on="vendor_id", how="left")
      check("the join kept the row count", len(merged) == len(eur))
      final(round(float(merged.loc[merged["category"] == "Consulting", "amount"].sum()), 2))

- name: staff-without-claims
  task: Which employees made no expense claim?
  steps:
    - |
      print(expenses["employee_id"].nunique(), "ids in claims,", len(employees), "employees")
      print(expenses.loc[~expenses["employee_id"].isin(employees["employee_id"]), "employee_id"].head().tolist())
    - |
      claimants = {e.strip().upper() for e in expenses["employee_id"]}
      final(sorted(set(employees["employee_id"]) - claimants))

- name: top-claimants-sql
  task: Who are the five employees with the highest expense totals?
  steps:
    - |
      final(sql("""
          SELECT e.employee_id, e.name, count(*) AS claims,
                 round(sum(replace(x.amount, ',', '')::DOUBLE), 2) AS total
          FROM employees e JOIN expenses x ON upper(trim(x.employee_id)) = e.employee_id
          GROUP BY ALL ORDER BY total DESC LIMIT 5
      """))

- name: dollar-rate-range
  task: Give the lowest, highest and simple average monthly rate of the US dollar.
  steps:
    - |
      usd = fx_rates.set_index("currency").loc["USD", "eur_per_unit"]
      check("twelve monthly rates", len(usd) == 12)
      final(usd.agg(["min", "max", "mean"]).round(4).to_dict())

- name: credit-notes-in-euros
  task: What is the value in euros of the credit notes that are not cancelled, at the rate of their month?
  steps:
    - |
      rate = {(r.month, r.currency): r.eur_per_unit for r in fx_rates.itertuples()}
      total = 0.0
      for note in invoices[(invoices["amount"] < 0) & (invoices["status"] != "cancelled")].itertuples():
          factor = 1.0 if note.currency == "EUR" else rate[f"{note.invoice_date:%Y-%m}", note.currency]
          total -= note.amount * factor
      final(round(total, 2))

- name: foreign-spend-sql
  task: Convert approved foreign-currency invoices to euros at the monthly rate and total them per currency.
  steps:
    - |
      out = sql("""
          SELECT i.currency, count(*) AS invoices, round(sum(i.amount * f.eur_per_unit), 2) AS eur
          FROM invoices i
          JOIN fx_rates f ON f.currency = i.currency AND f.month = strftime(i.invoice_date, '%Y-%m')
          WHERE i.status = 'approved'
          GROUP BY 1 ORDER BY 1
      """)
    - |
      foreign = invoices[(invoices.status == "approved") & (invoices.currency != "EUR")]
      check("each foreign invoice is counted once", out["invoices"].sum() == len(foreign))
      final(out)

- name: possible-split-invoices-sql
  task: Find pairs of approved EUR invoices from one vendor within three days, with different amounts each under 5,000 but over it together.
  steps:
    - |
      small = invoices.query("status == 'approved' and currency == 'EUR' and 0 < amount < 5000")
      final(sql("""
          SELECT a.vendor_id, a.invoice_id AS first_id, b.invoice_id AS second_id, a.amount + b.amount AS together
          FROM small a JOIN small b ON a.vendor_id = b.vendor_id AND a.invoice_id < b.invoice_id
          WHERE abs(date_diff('day', a.invoice_date, b.invoice_date)) <= 3
            AND a.amount <> b.amount AND a.amount + b.amount > 5000
          ORDER BY 1, 2, 3
      """))

- name: base-pay-matches-contract
  task: For employees on file, test that monthly base pay is a twelfth of the contract salary.
  steps:
    - |
      slips = payroll.assign(employee_id=payroll["emp_no"].map("E{:03d}".format))
      tested = slips.merge(employees[["employee_id", "salary"]], on="employee_id")
      print("payslips with no employee record:", len(slips) - len(tested))
      gap = (tested["base_pay"] - tested["salary"] / 12).abs()
      check("base pay agrees with the contract", len(tested) > 0 and (gap < 0.01).all())
      final({"tested": len(tested), "not_on_file": len(slips) - len(tested), "exceptions": int((gap >= 0.01).sum())})

- name: net-pay-by-division
  task: Total net pay by division, showing pay for people with no employee record as unassigned.
  steps:
    - |
      division_of_centre = dict(zip(cost_centres["cost_centre"], cost_centres["division"]))
      staff = employees.assign(emp_no=employees["employee_id"].str.lstrip("E").astype(int)).set_index("emp_no")
      division = payroll["emp_no"].map(staff["cost_centre"]).map(division_of_centre).fillna("Unassigned")
      final(payroll.groupby(division)["net_pay"].sum().round(2).to_dict())

- name: vendor-concentration
  task: What percentage of net approved EUR spend goes to the ten largest vendors?
  steps:
    - |
      eur = invoices.loc[lambda d: d["status"].eq("approved") & d["currency"].eq("EUR")]
      eur = eur.assign(vendor_total=eur.groupby("vendor_id")["amount"].transform("sum"))
      ten = eur.drop_duplicates("vendor_id").nlargest(10, "vendor_total")
      final(round(float(100 * ten["vendor_total"].sum() / eur["amount"].sum()), 1))

- name: monthly-budget-grid
  task: Spread each quarterly budget evenly over its three months and give the company total per month.
  steps:
    - |
      import pandas as pd
      calendar = pd.DataFrame({"month": range(1, 13)})
      calendar["quarter"] = (calendar["month"] - 1) // 3 + 1
      spread = budgets.merge(calendar, on="quarter")
      spread["monthly"] = spread["budget_eur"] / 3
      check("spreading keeps the total", abs(spread["monthly"].sum() - budgets["budget_eur"].sum()) < 0.01)
      final(spread.groupby("month", as_index=False)["monthly"].sum().round(2))

- name: sanctioned-names-screen
  task: Screen the vendor master against the names Orion Trading, Zenith Metals and Volga Freight.
  steps:
    - |
      import pandas as pd
      listed = pd.DataFrame({"listed_name": ["Orion Trading", "Zenith Metals", "Volga Freight"]})

      def key(names):
          return names.str.casefold().str.replace(r"[^a-z]", "", regex=True)

      hits = vendors.assign(key=key(vendors["vendor_name"])).merge(listed.assign(key=key(listed["listed_name"])), on="key")
      near = vendors[vendors["vendor_name"].str.contains("orion|zenith|volga", case=False)]
      check("no partial matches either", near.empty)
      final({"screened": int(vendors["vendor_id"].nunique()), "matches": hits["vendor_id"].tolist()})

- name: june-euro-payments-redone
  task: How much was paid in EUR during June 2024?
  steps:
    - |
      print(sql("""
          SELECT count(*) AS n, count(DISTINCT payment_id) AS ids, sum(amount) AS total, max(paid_at) AS latest
          FROM payments
          WHERE currency = 'EUR' AND paid_at::TIMESTAMP BETWEEN '2024-06-01' AND '2024-06-30'
      """))
    - |
      # The times of day mean that BETWEEN stops at the start of 30 June. Repeated rows go too.
      june = sql("""
          SELECT sum(amount) AS total FROM (SELECT DISTINCT * FROM payments)
          WHERE currency = 'EUR' AND paid_at::DATE BETWEEN '2024-06-01' AND '2024-06-30'
      """)
      final(round(float(june.loc[0, "total"]), 2))

- name: weighted-days-to-pay
  task: For EUR payments tied to an invoice, what is the amount-weighted average number of days from invoice to payment?
  steps:
    - |
      import numpy as np
      import pandas as pd
      pay = payments[~payments.duplicated()].query("currency == 'EUR'")
      tied = pay.merge(invoices[["invoice_id", "invoice_date"]], on="invoice_id", how="inner")
      check("only payments with no reference fell out", len(pay) - len(tied) == pay["invoice_id"].isna().sum())
    - |
      days = (pd.to_datetime(tied["paid_at"]).dt.floor("D") - tied["invoice_date"]).dt.days
      final(round(float(np.average(days, weights=tied["amount"])), 1))
