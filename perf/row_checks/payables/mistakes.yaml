- name: spend-by-vendor-name
  task: Total the approved EUR invoices by vendor name, for vendors in the master.
  kind: join-repeats
  steps:
    - |
      eur = invoices.query("status == 'approved' and currency == 'EUR'")
      named = eur.merge(vendors[["vendor_id", "vendor_name"]], on="vendor_id")
      final(named.groupby("vendor_name")["amount"].sum().round(2).to_dict())
  fixed:
    - |
      eur = invoices.query("status == 'approved' and currency == 'EUR'")
      named = eur.merge(vendors[["vendor_id", "vendor_name"]].drop_duplicates(), on="vendor_id")
      final(named.groupby("vendor_name")["amount"].sum().round(2).to_dict())

- name: invoiced-and-paid-sql
  task: For EUR invoices that have a payment, give the total invoiced and the total paid.
  kind: join-repeats
  steps:
    - |
      pay = payments.drop_duplicates()
      final(sql("""
          SELECT round(sum(i.amount), 2) AS invoiced, round(sum(p.amount), 2) AS paid
          FROM invoices i JOIN pay p ON p.invoice_id = i.invoice_id
          WHERE i.currency = 'EUR'
      """))
  fixed:
    - |
      pay = payments.drop_duplicates()
      final(sql("""
          SELECT round(sum(i.amount), 2) AS invoiced, round(sum(p.paid), 2) AS paid
          FROM invoices i JOIN (SELECT invoice_id, sum(amount) AS paid FROM pay GROUP BY 1) p USING (invoice_id)
          WHERE i.currency = 'EUR'
      """))

- name: average-salary-of-claimants
  task: What is the average salary of the employees who made an expense claim?
  kind: join-repeats
  steps:
    - |
      import pandas as pd
      claims = expenses.assign(employee_id=expenses["employee_id"].str.strip().str.upper())
      claimants = pd.merge(employees, claims, on="employee_id")
    - |
      final(round(float(claimants["salary"].mean()), 2))
  fixed:
    - |
      ids = expenses["employee_id"].str.strip().str.upper()
      final(round(float(employees.loc[employees["employee_id"].isin(ids), "salary"].mean()), 2))

- name: salary-against-budget
  task: For each cost centre with current staff, give their total salary next to the yearly budget.
  kind: join-repeats
  steps:
    - |
      staff = employees[employees["leave_date"].isna()].assign(cc_code=lambda d: d["cost_centre"].astype(int))
      pay = staff.groupby("cc_code", as_index=False)["salary"].sum()
      final(pay.merge(budgets, on="cc_code")
               .groupby("cc_code", as_index=False)
               .agg(salary=("salary", "sum"), budget=("budget_eur", "sum")))
  fixed:
    - |
      staff = employees[employees["leave_date"].isna()].assign(cc_code=lambda d: d["cost_centre"].astype(int))
      pay = staff.groupby("cc_code", as_index=False)["salary"].sum()
      final(pay.merge(budgets.groupby("cc_code", as_index=False).agg(budget=("budget_eur", "sum")), on="cc_code"))

- name: sterling-spend-in-euros
  task: What are the approved GBP invoices worth in euros at the rate of the invoice month?
  kind: join-repeats
  steps:
    - |
      gbp = invoices[(invoices.currency == "GBP") & (invoices.status == "approved")].copy()
      gbp["month"] = gbp.invoice_date.dt.to_period("M").astype(str)
      priced = gbp.join(fx_rates.set_index("month")["eur_per_unit"], on="month")
      priced["eur"] = priced.amount * priced.eur_per_unit
      final(round(float(priced.eur.sum()), 2))
  fixed:
    - |
      gbp = invoices[(invoices.currency == "GBP") & (invoices.status == "approved")].copy()
      gbp["month"] = gbp.invoice_date.dt.to_period("M").astype(str)
      priced = gbp.join(fx_rates.set_index(["month", "currency"]), on=["month", "currency"])
      priced["eur"] = priced.amount * priced.eur_per_unit
      final(round(float(priced.eur.sum()), 2))

- name: claims-per-cost-centre
  task: Total the expense claims by the cost centre of the claimant.
  kind: join-loses
  steps:
    - |
      claims = expenses.assign(amount=expenses["amount"].str.replace(",", "").astype(float))
      joined = claims.merge(employees[["employee_id", "cost_centre"]], on="employee_id")
      final(joined.groupby("cost_centre")["amount"].sum().round(2).to_dict())
  fixed:
    - |
      claims = expenses.assign(amount=expenses["amount"].str.replace(",", "").astype(float),
                               employee_id=expenses["employee_id"].str.strip().str.upper())
      joined = claims.merge(employees[["employee_id", "cost_centre"]], on="employee_id")
      final(joined.groupby("cost_centre")["amount"].sum().round(2).to_dict())

- name: first-quarter-budget-by-division
  task: Give the first-quarter budget of each division.
  kind: join-loses
  steps:
    - |
      q1 = budgets[budgets["quarter"] == 1].assign(cost_centre=lambda d: d["cc_code"].astype(str))
      out = cost_centres.merge(q1, on="cost_centre", how="left")
      final(out.groupby("division")["budget_eur"].sum().to_dict())
  fixed:
    - |
      q1 = budgets[budgets["quarter"] == 1].assign(cost_centre=lambda d: d["cc_code"].astype(str).str.zfill(4))
      out = cost_centres.merge(q1, on="cost_centre", how="left")
      final(out.groupby("division")["budget_eur"].sum().to_dict())

- name: claims-by-leavers-sql
  task: How many expense claims were made by employees who have a leave date?
  kind: join-loses
  steps:
    - |
      final(sql("""
          SELECT count(*) AS claims
          FROM expenses x JOIN employees e ON e.employee_id = x.employee_id
          WHERE e.leave_date IS NOT NULL
      """))
  fixed:
    - |
      final(sql("""
          SELECT count(*) AS claims
          FROM expenses x JOIN employees e ON e.employee_id = upper(trim(x.employee_id))
          WHERE e.leave_date IS NOT NULL
      """))

- name: claims-per-manager
  task: How many expense claims came from each manager's direct reports?
  kind: join-loses
  steps:
    - |
      manager_of = employees.set_index("employee_id")["manager_id"]
      managers = expenses["employee_id"].str.upper().map(manager_of)
      final(managers.value_counts().sort_index().to_dict())
  fixed:
    - |
      manager_of = employees.set_index("employee_id")["manager_id"]
      managers = expenses["employee_id"].str.upper().str.strip().map(manager_of)
      final(managers.value_counts().sort_index().to_dict())

- name: vendors-on-staff-accounts
  task: Which vendors have had a bank account that also belongs to an employee?
  kind: join-loses
  steps:
    - |
      import pandas as pd
      left = vendors.loc[vendors["bank_account"].notna(), ["vendor_id", "bank_account"]]
      right = employees.loc[employees["bank_account"].notna(), ["employee_id", "bank_account"]]
      shared = pd.merge(left, right, on="bank_account")
      final({"vendors_tested": int(left["vendor_id"].nunique()), "shared": sorted(shared["vendor_id"])})
  fixed:
    - |
      import pandas as pd
      left = vendors.loc[vendors["bank_account"].notna(), ["vendor_id", "bank_account"]]
      left["bank_account"] = left["bank_account"].str.replace(" ", "").str.upper()
      right = employees.loc[employees["bank_account"].notna(), ["employee_id", "bank_account"]]
      shared = pd.merge(left, right, on="bank_account")
      final({"vendors_tested": int(left["vendor_id"].nunique()), "shared": sorted(shared["vendor_id"])})

- name: euro-spend-by-cost-centre
  task: Break down all approved EUR invoices by cost centre and give the grand total.
  kind: null-group
  steps:
    - |
      eur = invoices[(invoices["status"] == "approved") & (invoices["currency"] == "EUR")]
      by_centre = eur.groupby("cost_centre")["amount"].sum().round(2)
      final({"total": round(float(by_centre.sum()), 2), "by_centre": by_centre.to_dict()})
  fixed:
    - |
      eur = invoices[(invoices["status"] == "approved") & (invoices["currency"] == "EUR")]
      by_centre = eur.fillna({"cost_centre": "uncoded"}).groupby("cost_centre")["amount"].sum().round(2)
      final({"total": round(float(by_centre.sum()), 2), "by_centre": by_centre.to_dict()})

- name: expense-pivot-by-quarter
  task: Show all expense claims in a table of category by quarter.
  kind: null-group
  steps:
    - |
      import pandas as pd
      ex = expenses.assign(
          amount=expenses["amount"].str.replace(",", "").astype(float),
          category=expenses["category"].str.strip().str.lower().replace("hotels", "hotel"),
          quarter=pd.to_datetime(expenses["spent_on"], dayfirst=True).dt.quarter,
      )
    - |
      final(ex.pivot_table(index="category", columns="quarter", values="amount", aggfunc="sum").round(2).reset_index())
  fixed:
    - |
      import pandas as pd
      ex = expenses.assign(
          amount=expenses["amount"].str.replace(",", "").astype(float),
          category=expenses["category"].str.strip().str.lower().replace("hotels", "hotel").fillna("not given"),
          quarter=pd.to_datetime(expenses["spent_on"], dayfirst=True).dt.quarter,
      )
    - |
      final(ex.pivot_table(index="category", columns="quarter", values="amount", aggfunc="sum").round(2).reset_index())

- name: category-share-of-spend
  task: What percentage of all approved EUR spend goes to IT vendors?
  kind: null-group
  steps:
    - |
      latest = vendors.sort_values("updated_at").drop_duplicates("vendor_id", keep="last")
      spend = (invoices.query("status == 'approved' and currency == 'EUR'")
               .merge(latest[["vendor_id", "category"]], on="vendor_id", how="left")
               .groupby("category")["amount"].sum())
      final(round(float(100 * spend["IT"] / spend.sum()), 1))
  fixed:
    - |
      latest = vendors.sort_values("updated_at").drop_duplicates("vendor_id", keep="last")
      spend = (invoices.query("status == 'approved' and currency == 'EUR'")
               .merge(latest[["vendor_id", "category"]], on="vendor_id", how="left")
               .groupby("category", dropna=False)["amount"].sum())
      final(round(float(100 * spend["IT"] / spend.sum()), 1))

- name: on-hold-roll-up
  task: What is the total of invoices on hold in each currency?
  kind: null-group
  steps:
    - |
      detail = invoices.groupby(["status", "currency", "approver_id"], as_index=False).agg(total=("amount", "sum"))
      print(detail.head())
    - |
      held = detail[detail["status"] == "on hold"]
      final(held.groupby("currency")["total"].sum().round(2).to_dict())
  fixed:
    - |
      held = invoices[invoices["status"] == "on hold"]
      final(held.groupby("currency")["amount"].sum().round(2).to_dict())

- name: december-payroll-by-centre
  task: Split the whole of December's net pay by cost centre.
  kind: null-group
  steps:
    - |
      centre = {int(e[1:]): c for e, c in zip(employees["employee_id"], employees["cost_centre"])}
      december = payroll.loc[payroll["period"] == "2024-12"].copy()
      december["centre"] = december["emp_no"].map(centre)
      final({name: round(float(rows["net_pay"].sum()), 2) for name, rows in december.groupby("centre")})
  fixed:
    - |
      centre = {int(e[1:]): c for e, c in zip(employees["employee_id"], employees["cost_centre"])}
      december = payroll.loc[payroll["period"] == "2024-12"].copy()
      december["centre"] = december["emp_no"].map(centre).fillna("no record")
      final({name: round(float(rows["net_pay"].sum()), 2) for name, rows in december.groupby("centre")})

- name: cheque-payments-total
  task: How much was paid by cheque in EUR?
  kind: filter
  steps:
    - |
      pay = payments.drop_duplicates()
      cheques = pay[(pay["method"] == "Cheque") & (pay["currency"] == "EUR")]
      final(round(float(cheques["amount"].sum()), 2))
  fixed:
    - |
      pay = payments.drop_duplicates()
      cheques = pay[(pay["method"].str.lower() == "cheque") & (pay["currency"] == "EUR")]
      final(round(float(cheques["amount"].sum()), 2))

- name: meal-claims-sql
  task: Count and total the claims for meals.
  kind: filter
  steps:
    - |
      final(sql("""
          SELECT count(*) AS claims, round(sum(replace(amount, ',', '')::DOUBLE), 2) AS total
          FROM expenses WHERE lower(category) = 'meals'
      """))
  fixed:
    - |
      final(sql("""
          SELECT count(*) AS claims, round(sum(replace(amount, ',', '')::DOUBLE), 2) AS total
          FROM expenses WHERE lower(trim(category)) = 'meals'
      """))

- name: invoices-on-hold-count
  task: How many invoices are on hold or cancelled?
  kind: filter
  steps:
    - |
      stopped = invoices[invoices["status"].isin(["on_hold", "cancelled"])]
      final(len(stopped))
  fixed:
    - |
      stopped = invoices[invoices["status"].isin(["on hold", "cancelled"])]
      final(len(stopped))

- name: german-vendor-count
  task: How many vendors are based in Germany?
  kind: filter
  steps:
    - |
      final(int(vendors.query("country == 'Germany'")["vendor_id"].nunique()))
  fixed:
    - |
      final(int(vendors.query("country in ['Germany', 'germany', 'DE']")["vendor_id"].nunique()))

- name: legal-euro-invoices
  task: Count and total the approved EUR invoices coded to the Legal cost centre, number 120.
  kind: filter
  steps:
    - |
      def summary(frame, centre):
          rows = frame.loc[frame["cost_centre"].eq(centre)]
          return {"invoices": len(rows), "total": round(float(rows["amount"].sum()), 2)}

      final(invoices.query("status == 'approved' and currency == 'EUR'").pipe(summary, "120"))
  fixed:
    - |
      def summary(frame, centre):
          rows = frame.loc[frame["cost_centre"].eq(centre)]
          return {"invoices": len(rows), "total": round(float(rows["amount"].sum()), 2)}

      final(invoices.query("status == 'approved' and currency == 'EUR'").pipe(summary, "0120"))

- name: total-claimed
  task: What is the total of all expense claims?
  kind: conversion
  steps:
    - |
      import pandas as pd
      expenses["amount"] = pd.to_numeric(expenses["amount"], errors="coerce")
      final(round(float(expenses["amount"].sum()), 2))
  fixed:
    - |
      import pandas as pd
      expenses["amount"] = pd.to_numeric(expenses["amount"].str.replace(",", ""))
      final(round(float(expenses["amount"].sum()), 2))

- name: claims-in-second-half
  task: How many expense claims are dated July to December?
  kind: conversion
  steps:
    - |
      import pandas as pd
      dated = expenses.assign(spent=pd.to_datetime(expenses["spent_on"], format="%m/%d/%Y", errors="coerce"))
    - |
      final(int((dated["spent"].dt.month >= 7).sum()))
  fixed:
    - |
      import pandas as pd
      dated = expenses.assign(spent=pd.to_datetime(expenses["spent_on"], format="%d/%m/%Y"))
      final(int((dated["spent"].dt.month >= 7).sum()))

- name: average-claim-sql
  task: What are the average and the largest expense claim?
  kind: conversion
  steps:
    - |
      final(sql("""
          WITH typed AS (SELECT TRY_CAST(amount AS DECIMAL(12, 2)) AS eur FROM expenses)
          SELECT round(avg(eur), 2) AS average, max(eur)::DOUBLE AS largest FROM typed
      """))
  fixed:
    - |
      final(sql("""
          WITH typed AS (SELECT CAST(replace(amount, ',', '') AS DECIMAL(12, 2)) AS eur FROM expenses)
          SELECT round(avg(eur), 2) AS average, max(eur)::DOUBLE AS largest FROM typed
      """))

- name: net-pay-in-whole-euros
  task: Give total net pay for each month to the nearest euro.
  kind: conversion
  steps:
    - |
      slips = payroll.assign(net=payroll["net_pay"].astype(int))
      final(slips.groupby("period")["net"].sum().to_dict())
  fixed:
    - |
      final(payroll.groupby("period")["net_pay"].sum().round().astype(int).to_dict())

- name: receipt-rate
  task: Of the claims where the receipt question was answered, what percentage have a receipt?
  kind: conversion
  steps:
    - |
      has_receipt = expenses["receipt"].map({"Y": 1, "N": 0})
      final(round(100 * float(has_receipt.mean()), 2))
  fixed:
    - |
      has_receipt = expenses["receipt"].map({"Y": 1, "yes": 1, "N": 0, "no": 0})
      final(round(100 * float(has_receipt.mean()), 2))

- name: five-largest-claims
  task: List the five largest expense claims.
  kind: order
  steps:
    - |
      final(expenses.sort_values("amount", ascending=False).head(5)[["claim_id", "amount"]])
  fixed:
    - |
      value = expenses["amount"].str.replace(",", "").astype(float)
      final(expenses.loc[value.nlargest(5).index, ["claim_id", "amount"]])

- name: latest-claim-per-employee-sql
  task: Give the date of each claimant's most recent expense.
  kind: order
  steps:
    - |
      final(sql("""
          SELECT upper(trim(employee_id)) AS employee, max(spent_on) AS latest
          FROM expenses GROUP BY 1 ORDER BY 1
      """))
  fixed:
    - |
      final(sql("""
          SELECT upper(trim(employee_id)) AS employee,
                 strftime(max(strptime(spent_on, '%d/%m/%Y')), '%d/%m/%Y') AS latest
          FROM expenses GROUP BY 1 ORDER BY 1
      """))

- name: third-quarter-payment-count
  task: How many payments were made from 1 July to 30 September 2024?
  kind: order
  steps:
    - |
      import pandas as pd
      pay = payments.drop_duplicates().assign(paid_at=lambda d: pd.to_datetime(d["paid_at"]))
      final(len(pay[pay["paid_at"].between("2024-07-01", "2024-09-30")]))
  fixed:
    - |
      import pandas as pd
      pay = payments.drop_duplicates().assign(paid_at=lambda d: pd.to_datetime(d["paid_at"]))
      final(len(pay[pay["paid_at"].dt.normalize().between("2024-07-01", "2024-09-30")]))

- name: paid-to-end-of-october-sql
  task: How much had been paid in each currency up to and including 31 October 2024?
  kind: order
  steps:
    - |
      final(sql("""
          SELECT currency, round(sum(amount), 2) AS paid FROM (SELECT DISTINCT * FROM payments)
          WHERE paid_at <= '2024-10-31' GROUP BY 1 ORDER BY 1
      """))
  fixed:
    - |
      final(sql("""
          SELECT currency, round(sum(amount), 2) AS paid FROM (SELECT DISTINCT * FROM payments)
          WHERE paid_at < '2024-11-01' GROUP BY 1 ORDER BY 1
      """))

- name: claims-after-cut-off
  task: How many expense claims are dated after 20 November 2024?
  kind: order
  steps:
    - |
      cut_off = "20/11/2024"
      after = expenses.loc[expenses["spent_on"] > cut_off]
      final({"claims": len(after)})
  fixed:
    - |
      import pandas as pd
      after = expenses.loc[pd.to_datetime(expenses["spent_on"], format="%d/%m/%Y") > "2024-11-20"]
      final({"claims": len(after)})

- name: never-paid-sql
  task: How many approved positive invoices have no payment recorded against them?
  kind: nulls
  steps:
    - |
      final(sql("""
          SELECT count(*) AS unpaid FROM invoices
          WHERE status = 'approved' AND amount > 0 AND invoice_id NOT IN (SELECT invoice_id FROM payments)
      """))
  fixed:
    - |
      final(sql("""
          SELECT count(*) AS unpaid FROM invoices
          WHERE status = 'approved' AND amount > 0
            AND invoice_id NOT IN (SELECT invoice_id FROM payments WHERE invoice_id IS NOT NULL)
      """))

- name: unused-cost-centres-sql
  task: Which cost centres have no invoice coded to them?
  kind: nulls
  steps:
    - |
      unused = sql("SELECT name FROM cost_centres WHERE cost_centre NOT IN (SELECT DISTINCT cost_centre FROM invoices)")
      final(unused["name"].tolist())
  fixed:
    - |
      unused = sql("SELECT name FROM cost_centres ANTI JOIN invoices USING (cost_centre)")
      final(unused["name"].tolist())

- name: open-euro-balance
  task: What is the balance, invoiced less paid, of all approved EUR invoices?
  kind: nulls
  steps:
    - |
      billed = invoices.query("status == 'approved' and currency == 'EUR'").set_index("invoice_id")["amount"]
      pay = payments.drop_duplicates().query("currency == 'EUR'").dropna(subset="invoice_id")
      paid = pay.groupby("invoice_id")["amount"].sum()
    - |
      balance = billed - paid
      final(round(float(balance.sum()), 2))
  fixed:
    - |
      billed = invoices.query("status == 'approved' and currency == 'EUR'").set_index("invoice_id")["amount"]
      pay = payments.drop_duplicates().query("currency == 'EUR'").dropna(subset="invoice_id")
      paid = pay.groupby("invoice_id")["amount"].sum()
    - |
      balance = billed.sub(paid, fill_value=0)
      final(round(float(balance.sum()), 2))

- name: dollar-invoices-in-euros
  task: What are the approved USD invoices worth in euros at the rate of the invoice month?
  kind: nulls
  steps:
    - |
      usd = invoices[(invoices["currency"] == "USD") & (invoices["status"] == "approved")].copy()
      usd["month"] = usd["invoice_date"].dt.strftime("%Y-%m")
      rates = usd.merge(fx_rates, on=["month", "currency"], how="left")["eur_per_unit"]
      usd["eur"] = usd["amount"] * rates
      final(round(float(usd["eur"].sum()), 2))
  fixed:
    - |
      usd = invoices[(invoices["currency"] == "USD") & (invoices["status"] == "approved")].copy()
      usd["month"] = usd["invoice_date"].dt.strftime("%Y-%m")
      usd = usd.merge(fx_rates, on=["month", "currency"], how="left")
      final(round(float((usd["amount"] * usd["eur_per_unit"]).sum()), 2))

- name: payroll-change-over-year
  task: By how much did total net pay change between January and December?
  kind: nulls
  steps:
    - |
      def net(period):
          return payroll[payroll["period"] == period].set_index("emp_no")["net_pay"]

      change = net("2024-12") - net("2024-01")
      final(round(float(change.sum()), 2))
  fixed:
    - |
      def net(period):
          return payroll[payroll["period"] == period].set_index("emp_no")["net_pay"]

      final(round(float(net("2024-12").sum() - net("2024-01").sum()), 2))

- name: approved-invoices-have-approver
  task: Test that every approved invoice names an approver.
  kind: vacuous-check
  steps:
    - |
      approved = invoices[invoices["status"] == "Approved"]
      ok = bool(approved["approver_id"].notna().all())
      check("every approved invoice names an approver", ok)
      final({"control_holds": ok})
  fixed:
    - |
      approved = invoices[invoices["status"] == "approved"]
      check("there are approved invoices to test", len(approved) > 0)
      final({"control_holds": bool(approved["approver_id"].notna().all())})

- name: big-claims-have-receipts
  task: Test that every expense claim of 1,000 euros or more has a receipt.
  kind: vacuous-check
  steps:
    - |
      import pandas as pd
      big = expenses[pd.to_numeric(expenses["amount"], errors="coerce") >= 1000]
    - |
      check("all large claims have a receipt", big["receipt"].isin(["Y", "yes"]).all())
      final("Every claim of 1,000 euros or more has a receipt.")
  fixed:
    - |
      import pandas as pd
      big = expenses[pd.to_numeric(expenses["amount"].str.replace(",", "")) >= 1000]
      check("there are large claims to test", len(big) > 0)
      missing = int((~big["receipt"].isin(["Y", "yes"])).sum())
      final(f"{missing} of {len(big)} claims of 1,000 euros or more have no receipt.")

- name: december-payees-still-employed
  task: Test that nobody on file who was paid in December had left before that month.
  kind: vacuous-check
  steps:
    - |
      import pandas as pd
      december = payroll[payroll["period"] == "2024-12"].assign(employee_id=lambda d: d["emp_no"].astype(str))
      paid = december.merge(employees, on="employee_id")
      employed = paid["leave_date"].isna() | (paid["leave_date"] >= pd.Timestamp("2024-12-01"))
      check("everyone paid in December was still employed", employed.all())
      final({"exceptions": int((~employed).sum())})
  fixed:
    - |
      import pandas as pd
      december = payroll[payroll["period"] == "2024-12"].assign(employee_id=lambda d: d["emp_no"].map("E{:03}".format))
      paid = december.merge(employees, on="employee_id")
      check("there are payslips to test", len(paid) > 0)
      employed = paid["leave_date"].isna() | (paid["leave_date"] >= pd.Timestamp("2024-12-01"))
      final({"tested": len(paid), "exceptions": int((~employed).sum())})

- name: year-end-payments-referenced-sql
  task: Test that every payment made in the last quarter of 2024 references an invoice.
  kind: vacuous-check
  steps:
    - |
      last = sql("SELECT DISTINCT * FROM payments WHERE year(paid_at) = 2023 AND quarter(paid_at) = 4")
      check("each payment of the quarter has an invoice id", last["invoice_id"].isna().sum() == 0)
      final({"without_reference": int(last["invoice_id"].isna().sum())})
  fixed:
    - |
      last = sql("SELECT DISTINCT * FROM payments WHERE year(paid_at) = 2024 AND quarter(paid_at) = 4")
      check("there are payments to test", len(last) > 0)
      final({"without_reference": int(last["invoice_id"].isna().sum())})

- name: credit-notes-are-coded
  task: Test that every credit note is coded to a cost centre.
  kind: vacuous-check
  steps:
    - |
      ledger = invoices[invoices["amount"] > 0]
      print(ledger["amount"].describe())
    - |
      notes = ledger[ledger["amount"] < 0]
      known = set(cost_centres["cost_centre"])
      check("every credit note has a valid cost centre", all(c in known for c in notes["cost_centre"]))
      final({"uncoded": [int(r.invoice_id) for r in notes.itertuples() if r.cost_centre not in known]})
  fixed:
    - |
      notes = invoices[invoices["amount"] < 0]
      known = set(cost_centres["cost_centre"])
      check("there are credit notes to test", len(notes) > 0)
      final({"uncoded": [int(r.invoice_id) for r in notes.itertuples() if r.cost_centre not in known]})

- name: cash-out-by-currency
  task: How much was paid in each currency?
  kind: other
  steps:
    - |
      final(payments.groupby("currency")["amount"].sum().round(2).to_dict())
  fixed:
    - |
      final(payments.drop_duplicates("payment_id").groupby("currency")["amount"].sum().round(2).to_dict())

- name: largest-vendors-by-value
  task: Which three vendor ids have the highest approved spend in euros?
  kind: other
  steps:
    - |
      approved = invoices[invoices["status"] == "approved"]
      final(approved.groupby("vendor_id")["amount"].sum().nlargest(3).round(2).to_dict())
  fixed:
    - |
      approved = invoices[invoices["status"] == "approved"].assign(month=lambda d: d["invoice_date"].dt.strftime("%Y-%m"))
      approved = approved.merge(fx_rates, on=["month", "currency"], how="left")
      approved["eur"] = approved["amount"] * approved["eur_per_unit"].where(approved["currency"] != "EUR", 1.0)
      final(approved.groupby("vendor_id")["eur"].sum().nlargest(3).round(2).to_dict())

- name: group-spend-in-euros-sql
  task: What is the net value in euros of all approved invoices?
  kind: other
  steps:
    - |
      final(sql("""
          SELECT round(sum(i.amount * f.eur_per_unit), 2) AS eur
          FROM invoices i JOIN fx_rates f ON f.currency = i.currency AND f.month = strftime(i.invoice_date, '%Y-%m')
          WHERE i.status = 'approved'
      """))
  fixed:
    - |
      final(sql("""
          SELECT round(sum(i.amount * CASE WHEN i.currency = 'EUR' THEN 1 ELSE f.eur_per_unit END), 2) AS eur
          FROM invoices i LEFT JOIN fx_rates f ON f.currency = i.currency AND f.month = strftime(i.invoice_date, '%Y-%m')
          WHERE i.status = 'approved'
      """))

- name: yearly-gross-pay
  task: What was total gross pay, base plus overtime, for the year?
  kind: other
  steps:
    - |
      payroll["gross"] = payroll["base_pay"] + payroll["overtime"]
      final(round(float(payroll["gross"].sum()), 2))
  fixed:
    - |
      payroll["gross"] = payroll["base_pay"] + payroll["overtime"].fillna(0)
      final(round(float(payroll["gross"].sum()), 2))

- name: currently-blocked-vendors
  task: Which vendors are blocked according to their latest record?
  kind: other
  steps:
    - |
      current = vendors.drop_duplicates("vendor_id", keep="last")
      final(sorted(current.loc[current["blocked"], "vendor_id"]))
  fixed:
    - |
      current = vendors.sort_values("updated_at").drop_duplicates("vendor_id", keep="last")
      final(sorted(current.loc[current["blocked"], "vendor_id"]))

- name: shared-payroll-accounts
  task: List pairs of employees with the same bank account.
  kind: other
  steps:
    - |
      accounts = employees[["employee_id", "bank_account"]]
      pairs = accounts.merge(accounts, on="bank_account").query("employee_id_x < employee_id_y")
      final(pairs[["employee_id_x", "employee_id_y"]].values.tolist())
  fixed:
    - |
      accounts = employees[["employee_id", "bank_account"]].dropna()
      pairs = accounts.merge(accounts, on="bank_account").query("employee_id_x < employee_id_y")
      final(pairs[["employee_id_x", "employee_id_y"]].values.tolist())

- name: highest-earners-by-name
  task: Which three employees had the highest net pay for the year?
  kind: other
  steps:
    - |
      staff = employees.assign(emp_no=employees["employee_id"].str[1:].astype(int))
      slips = payroll.merge(staff[["emp_no", "name"]], on="emp_no")
      final(slips.groupby("name")["net_pay"].sum().nlargest(3).round(2).reset_index())
  fixed:
    - |
      staff = employees.assign(emp_no=employees["employee_id"].str[1:].astype(int))
      slips = payroll.merge(staff[["emp_no", "name"]], on="emp_no")
      top = slips.groupby(["emp_no", "name"])["net_pay"].sum().nlargest(3).round(2).reset_index()
      final(top[["name", "net_pay"]])

- name: yearly-budget-table
  task: Give the yearly budget of each cost centre.
  kind: other
  steps:
    - |
      final(budgets.pivot_table(index="cc_code", values="budget_eur").reset_index())
  fixed:
    - |
      final(budgets.pivot_table(index="cc_code", values="budget_eur", aggfunc="sum").reset_index())

- name: not-approved-by-the-head-sql
  task: How many invoices do not have E001 as their approver, counting those with no approver?
  kind: other
  steps:
    - |
      final(int(sql("SELECT count(*) AS n FROM invoices WHERE approver_id <> 'E001'")["n"][0]))
  fixed:
    - |
      final(int(sql("SELECT count(*) AS n FROM invoices WHERE approver_id IS DISTINCT FROM 'E001'")["n"][0]))

- name: euro-payments-without-repeats
  task: Remove the rows exported twice and total the EUR payments.
  kind: other
  steps:
    - |
      print("repeated rows:", payments.duplicated().sum())
      pay = payments.drop_duplicates(subset=["invoice_id"])
    - |
      final(round(float(pay.loc[pay["currency"] == "EUR", "amount"].sum()), 2))
  fixed:
    - |
      pay = payments.drop_duplicates(subset=["payment_id"])
      final(round(float(pay.loc[pay["currency"] == "EUR", "amount"].sum()), 2))
