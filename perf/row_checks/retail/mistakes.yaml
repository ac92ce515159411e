- name: brand-revenue
  task: Give the line amounts of catalogue products by brand.
  kind: join-repeats
  steps:
    - |
      lines = order_lines.merge(products[["sku", "brand"]], on="sku")
      final(lines.groupby("brand")["amount"].sum().round(2).to_dict())
  fixed:
    - |
      lines = order_lines.merge(products[["sku", "brand"]].drop_duplicates(), on="sku")
      final(lines.groupby("brand")["amount"].sum().round(2).to_dict())

- name: sql-shipped-value-and-freight
  task: Give the value of shipped orders and their freight for each channel.
  kind: join-repeats
  steps:
    - |
      final(sql("""
          SELECT o.channel, round(sum(o.total), 2) AS value, round(sum(s.freight), 2) AS freight
          FROM orders o JOIN shipments s ON s.order_id = o.order_id
          GROUP BY o.channel ORDER BY o.channel
      """))
  fixed:
    - |
      final(sql("""
          SELECT o.channel, round(sum(o.total), 2) AS value, round(sum(s.freight), 2) AS freight
          FROM orders o
          JOIN (SELECT order_id, sum(freight) AS freight FROM shipments GROUP BY 1) s USING (order_id)
          GROUP BY o.channel ORDER BY o.channel
      """))

- name: mean-value-of-discounted-orders
  task: What is the mean value of the orders with at least one discounted line?
  kind: join-repeats
  steps:
    - |
      import pandas as pd
      detail = pd.merge(orders, order_lines, on="order_id", how="left")
    - |
      discounted = detail[detail["discount_pct"] > 0]
      final(round(float(discounted["total"].mean()), 2))
  fixed:
    - |
      ids = order_lines.loc[order_lines["discount_pct"] > 0, "order_id"]
      final(round(float(orders.loc[orders["order_id"].isin(ids), "total"].mean()), 2))

- name: consumer-order-count
  task: How many orders did Consumer customers place, and what are they worth?
  kind: join-repeats
  steps:
    - |
      def with_customer(frame):
          people = customers.assign(customer_id=customers["customer_id"].astype(int))
          return frame.merge(people, on="customer_id", how="left")

      placed = orders.pipe(with_customer).query("segment == 'Consumer'")
      final({"orders": len(placed), "value": round(float(placed["total"].sum()), 2)})
  fixed:
    - |
      ids = customers.loc[customers["segment"] == "Consumer", "customer_id"].astype(int)
      placed = orders[orders["customer_id"].isin(ids)]
      final({"orders": len(placed), "value": round(float(placed["total"].sum()), 2)})

- name: regional-sales-density
  task: Give completed revenue per square metre for each region, over stores that have traded.
  kind: join-repeats
  steps:
    - |
      sums = (orders.query("status == 'completed'")
              .merge(stores, on="store_id", validate="m:1")
              .groupby("region").agg(revenue=("total", "sum"), area=("floor_m2", "sum")))
      final((sums["revenue"] / sums["area"]).round(2).to_dict())
  fixed:
    - |
      sums = (orders.query("status == 'completed'").groupby("store_id", as_index=False)["total"].sum()
              .merge(stores, on="store_id", validate="1:1")
              .groupby("region").agg(revenue=("total", "sum"), area=("floor_m2", "sum")))
      final((sums["revenue"] / sums["area"]).round(2).to_dict())

- name: value-of-returned-lines
  task: What is the sales value of the order lines that were returned?
  kind: join-loses
  steps:
    - |
      back = order_lines.merge(returns[["order_id", "sku"]], on=["order_id", "sku"])
      final(round(float(back["amount"].sum()), 2))
  fixed:
    - |
      keys = returns[["order_id", "sku"]].assign(sku=returns["sku"].str.strip().str.upper())
      back = order_lines.merge(keys, on=["order_id", "sku"])
      final(round(float(back["amount"].sum()), 2))

- name: cost-of-returned-goods
  task: What did the returned catalogue goods cost, at the latest cost?
  kind: join-loses
  steps:
    - |
      cost = products.sort_values("updated_on").groupby("sku")["cost"].last().to_dict()
    - |
      returns["unit_cost"] = returns["sku"].str.strip().map(cost)
      final(round(float((returns["qty"] * returns["unit_cost"]).sum()), 2))
  fixed:
    - |
      cost = products.sort_values("updated_on").groupby("sku")["cost"].last().to_dict()
      returns["unit_cost"] = returns["sku"].str.strip().str.upper().map(cost)
      final(round(float((returns["qty"] * returns["unit_cost"]).sum()), 2))

- name: sql-returns-by-brand
  task: How many units of each catalogue brand were returned?
  kind: join-loses
  steps:
    - |
      final(sql("""
          WITH brands AS (SELECT DISTINCT sku, brand FROM products)
          SELECT b.brand, sum(r.qty) AS units FROM returns r JOIN brands b ON b.sku = r.sku
          GROUP BY b.brand ORDER BY b.brand
      """))
  fixed:
    - |
      final(sql("""
          WITH brands AS (SELECT DISTINCT sku, brand FROM products)
          SELECT b.brand, sum(r.qty) AS units FROM returns r JOIN brands b ON b.sku = upper(trim(r.sku))
          GROUP BY b.brand ORDER BY b.brand
      """))

- name: target-by-region
  task: Give the half-year sales target of each region.
  kind: join-loses
  steps:
    - |
      targets["store_id"] = "S" + targets["store_no"].astype(str)
      per_store = targets.groupby("store_id", as_index=False)["target"].sum()
      final(stores.merge(per_store, on="store_id", how="left").groupby("region")["target"].sum().to_dict())
  fixed:
    - |
      targets["store_id"] = "S" + targets["store_no"].astype(str).str.zfill(2)
      per_store = targets.groupby("store_id", as_index=False)["target"].sum()
      final(stores.merge(per_store, on="store_id", how="left").groupby("region")["target"].sum().to_dict())

- name: student-share-of-orders
  task: Count the orders placed by students and by everyone else.
  kind: join-loses
  steps:
    - |
      people = customers.drop_duplicates("customer_id")[["customer_id", "segment"]]
      keyed = orders.assign(customer_id=orders["customer_id"].astype("string"))
      keyed = keyed.merge(people, on="customer_id", how="left")
      students = int((keyed["segment"] == "Student").sum())
      final({"students": students, "others": len(keyed) - students})
  fixed:
    - |
      people = customers.drop_duplicates("customer_id")[["customer_id", "segment"]]
      keyed = orders.assign(customer_id=orders["customer_id"].astype("string").str.zfill(5))
      keyed = keyed.merge(people, on="customer_id", how="left")
      students = int((keyed["segment"] == "Student").sum())
      final({"students": students, "others": len(keyed) - students})

- name: category-shares
  task: Break the value of all order lines down into percentage shares by category.
  kind: null-group
  steps:
    - |
      catalogue = products.drop_duplicates("sku", keep="last")
      lines = order_lines.merge(catalogue[["sku", "category"]], on="sku", how="left")
      check("no line was lost or repeated", len(lines) == len(order_lines))
    - |
      value = lines.groupby("category")["amount"].sum()
      final((100 * value / value.sum()).round(1).to_dict())
  fixed:
    - |
      catalogue = products.drop_duplicates("sku", keep="last")
      lines = order_lines.merge(catalogue[["sku", "category"]], on="sku", how="left")
      value = lines.fillna({"category": "Unknown"}).groupby("category")["amount"].sum()
      final((100 * value / value.sum()).round(1).to_dict())

- name: coupon-channel-pivot
  task: Tabulate all completed revenue by coupon and channel, with a grand total.
  kind: null-group
  steps:
    - |
      done = orders[orders["status"] == "completed"]
      table = done.pivot_table(index="coupon", columns="channel", values="total", aggfunc="sum", margins=True)
      final(table.round(2).reset_index())
  fixed:
    - |
      done = orders[orders["status"] == "completed"].fillna({"coupon": "none"})
      table = done.pivot_table(index="coupon", columns="channel", values="total", aggfunc="sum", margins=True)
      final(table.round(2).reset_index())

- name: refunds-by-reason
  task: Give the total refunded and its split by reason.
  kind: null-group
  steps:
    - |
      tidy = returns.assign(
          refund=returns["refund"].str.replace("[$,]", "", regex=True).astype(float),
          reason=returns["reason"].str.strip().str.capitalize())
    - |
      split = tidy.groupby("reason")["refund"].sum().round(2)
      final({"total": round(float(split.sum()), 2), "by_reason": split.to_dict()})
  fixed:
    - |
      tidy = returns.assign(
          refund=returns["refund"].str.replace("[$,]", "", regex=True).astype(float),
          reason=returns["reason"].str.strip().str.capitalize().fillna("Not given"))
      split = tidy.groupby("reason")["refund"].sum().round(2)
      final({"total": round(float(split.sum()), 2), "by_reason": split.to_dict()})

- name: store-revenue-through-customer-summary
  task: Give each store's completed revenue and its number of registered buyers.
  kind: null-group
  steps:
    - |
      summary = orders.query("status == 'completed'").groupby(["store_id", "customer_id"], as_index=False).total.sum()
      final(summary.groupby("store_id").agg(revenue=("total", "sum"), buyers=("customer_id", "count"))
            .round(2).reset_index())
  fixed:
    - |
      final(orders.query("status == 'completed'").groupby("store_id")
            .agg(revenue=("total", "sum"), buyers=("customer_id", "nunique")).round(2).reset_index())

- name: points-owed-by-segment
  task: Split all outstanding loyalty points by customer segment.
  kind: null-group
  steps:
    - |
      owed = {}
      for segment, group in customers.drop_duplicates().astype({"points": int}).groupby("segment"):
          owed[segment] = int(group["points"].sum())
      final(owed)
  fixed:
    - |
      owed = {}
      people = customers.drop_duplicates().astype({"points": int}).fillna({"segment": "No segment"})
      for segment, group in people.groupby("segment"):
          owed[segment] = int(group["points"].sum())
      final(owed)

- name: fedex-freight
  task: How much freight was paid to FedEx?
  kind: filter
  steps:
    - |
      final(round(float(shipments.loc[shipments["carrier"] == "FedEx", "freight"].sum()), 2))
  fixed:
    - |
      final(round(float(shipments.loc[shipments["carrier"].isin(["FedEx", "Fed Ex"]), "freight"].sum()), 2))

- name: sql-damaged-units
  task: How many units were returned as damaged?
  kind: filter
  steps:
    - |
      final(int(sql("SELECT sum(qty) AS units FROM returns WHERE reason = 'Damaged'")["units"][0]))
  fixed:
    - |
      final(int(sql("SELECT sum(qty) AS units FROM returns WHERE lower(reason) = 'damaged'")["units"][0]))

- name: revenue-without-cancellations
  task: Give the value of orders that were not cancelled, by channel.
  kind: filter
  steps:
    - |
      live = orders.query("status != 'canceled'")
      final(live.groupby("channel")["total"].sum().round(2).to_dict())
  fixed:
    - |
      live = orders.query("status != 'cancelled'")
      final(live.groupby("channel")["total"].sum().round(2).to_dict())

- name: us-accounts
  task: How many customer accounts are in the United States?
  kind: filter
  steps:
    - |
      accounts = customers.drop_duplicates("customer_id")
      final(int(accounts[accounts["country"].isin(["US", "USA", "United States"])].shape[0]))
  fixed:
    - |
      accounts = customers.drop_duplicates("customer_id")
      final(int(accounts[accounts["country"].str.upper().isin(["US", "USA"])].shape[0]))

- name: spring-coupon-sales
  task: How many orders used the spring coupon, and what are they worth?
  kind: filter
  steps:
    - |
      code = "Spring"
      used = orders[orders["coupon"].eq(code)]
      final({"orders": len(used), "value": round(float(used["total"].sum()), 2)})
  fixed:
    - |
      used = orders[orders["coupon"].eq("SPRING")]
      final({"orders": len(used), "value": round(float(used["total"].sum()), 2)})

- name: mean-refund
  task: What is the mean refund?
  kind: conversion
  steps:
    - |
      import pandas as pd
      returns["refund"] = pd.to_numeric(returns["refund"].str.replace(",", ""), errors="coerce")
    - |
      final(round(float(returns["refund"].mean()), 2))
  fixed:
    - |
      import pandas as pd
      final(round(float(pd.to_numeric(returns["refund"].str.replace("[$,]", "", regex=True)).mean()), 2))

- name: second-quarter-returned-units
  task: How many units came back in the second quarter of 2024?
  kind: conversion
  steps:
    - |
      import pandas as pd
      day = pd.to_datetime(returns["returned_on"], format="%m/%d/%Y", errors="coerce")
      final(int(returns.loc[day.dt.quarter == 2, "qty"].sum()))
  fixed:
    - |
      import pandas as pd
      day = pd.to_datetime(returns["returned_on"], format="%d/%m/%Y")
      final(int(returns.loc[day.dt.quarter == 2, "qty"].sum()))

- name: sql-refunds-by-channel
  task: Give the amount refunded for each sales channel.
  kind: conversion
  steps:
    - |
      final(sql("""
          SELECT o.channel, round(sum(TRY_CAST(r.refund AS DOUBLE)), 2) AS refunded
          FROM returns r JOIN orders o USING (order_id) GROUP BY 1 ORDER BY 1
      """))
  fixed:
    - |
      final(sql("""
          SELECT o.channel, round(sum(CAST(regexp_replace(r.refund, '[$,]', '', 'g') AS DOUBLE)), 2) AS refunded
          FROM returns r JOIN orders o USING (order_id) GROUP BY 1 ORDER BY 1
      """))

- name: freight-in-whole-dollars
  task: Give the freight of each dispatch month to the nearest dollar.
  kind: conversion
  steps:
    - |
      parcels = shipments.assign(month=shipments["shipped_at"].dt.strftime("%Y-%m"),
                                 dollars=shipments["freight"].astype(int))
      final(parcels.groupby("month")["dollars"].sum().to_dict())
  fixed:
    - |
      parcels = shipments.assign(month=shipments["shipped_at"].dt.strftime("%Y-%m"))
      final(parcels.groupby("month")["freight"].sum().round().astype(int).to_dict())

- name: ledger-total-in-cents
  task: Give the value of completed orders in cents, for the ledger.
  kind: conversion
  steps:
    - |
      done = orders[orders["status"] == "completed"]
      cents = (done["total"] * 100).astype("int64")
      final(int(cents.sum()))
  fixed:
    - |
      done = orders[orders["status"] == "completed"]
      final(int((done["total"] * 100).round().astype("int64").sum()))

- name: first-quarter-revenue
  task: What is the completed revenue from 1 January to 31 March 2024 inclusive?
  kind: order
  steps:
    - |
      quarter = orders[orders["ordered_at"].between("2024-01-01", "2024-03-31")]
      final(round(float(quarter.loc[quarter["status"] == "completed", "total"].sum()), 2))
  fixed:
    - |
      quarter = orders[orders["ordered_at"].between("2024-01-01", "2024-04-01", inclusive="left")]
      final(round(float(quarter.loc[quarter["status"] == "completed", "total"].sum()), 2))

- name: sql-parcels-sent-in-may
  task: How many parcels were shipped in May 2024, and at what freight?
  kind: order
  steps:
    - |
      final(sql("""
          SELECT count(*) AS parcels, round(sum(freight), 2) AS freight FROM shipments
          WHERE shipped_at >= '2024-05-01' AND shipped_at <= '2024-05-31'
      """))
  fixed:
    - |
      final(sql("""
          SELECT count(*) AS parcels, round(sum(freight), 2) AS freight FROM shipments
          WHERE shipped_at >= '2024-05-01' AND shipped_at < '2024-06-01'
      """))

- name: loyalty-leaders
  task: Which ten accounts hold the most loyalty points?
  kind: order
  steps:
    - |
      leaders = customers.drop_duplicates().sort_values("points", ascending=False).head(10)
      final(leaders["customer_id"].tolist())
  fixed:
    - |
      leaders = customers.drop_duplicates().astype({"points": int}).sort_values("points", ascending=False).head(10)
      final(leaders["customer_id"].tolist())

- name: latest-return-date
  task: On what date did the most recent return come back?
  kind: order
  steps:
    - |
      final(returns["returned_on"].max())
  fixed:
    - |
      import pandas as pd
      final(pd.to_datetime(returns["returned_on"], dayfirst=True).max().strftime("%d/%m/%Y"))

- name: returns-since-mid-may
  task: How many returns came back on or after 15 May 2024?
  kind: order
  steps:
    - |
      cutoff = "15/05/2024"
      recent = returns[returns["returned_on"] >= cutoff]
      final(len(recent))
  fixed:
    - |
      import pandas as pd
      final(int((pd.to_datetime(returns["returned_on"], dayfirst=True) >= "2024-05-15").sum()))

- name: sql-dormant-accounts
  task: How many customer accounts have never placed an order?
  kind: nulls
  steps:
    - |
      dormant = sql("""
          SELECT DISTINCT customer_id FROM customers
          WHERE CAST(customer_id AS INTEGER) NOT IN (SELECT customer_id FROM orders)
      """)
      final(len(dormant))
  fixed:
    - |
      dormant = sql("""
          SELECT DISTINCT customer_id FROM customers
          WHERE CAST(customer_id AS INTEGER) NOT IN (SELECT customer_id FROM orders WHERE customer_id IS NOT NULL)
      """)
      final(len(dormant))

- name: sql-till-only-buyers
  task: How many registered customers bought at a till but never on the web or app?
  kind: nulls
  steps:
    - |
      online = sql("SELECT DISTINCT customer_id FROM orders WHERE channel <> 'till'")
    - |
      final(sql("""
          SELECT count(DISTINCT customer_id) AS buyers FROM orders
          WHERE channel = 'till' AND customer_id NOT IN (SELECT customer_id FROM online)
      """))
  fixed:
    - |
      online = sql("SELECT DISTINCT customer_id FROM orders WHERE channel <> 'till' AND customer_id IS NOT NULL")
      final(sql("""
          SELECT count(DISTINCT customer_id) AS buyers FROM orders
          WHERE channel = 'till' AND customer_id NOT IN (SELECT customer_id FROM online)
      """))

- name: net-units-sold
  task: How many units were sold on completed orders, net of returns?
  kind: nulls
  steps:
    - |
      done = orders.loc[orders["status"] == "completed", "order_id"]
      sold = order_lines[order_lines["order_id"].isin(done)].groupby("order_id")["qty"].sum()
      back = returns.groupby("order_id")["qty"].sum()
      final(int((sold - back).sum()))
  fixed:
    - |
      done = orders.loc[orders["status"] == "completed", "order_id"]
      sold = order_lines[order_lines["order_id"].isin(done)].groupby("order_id")["qty"].sum()
      back = returns.groupby("order_id")["qty"].sum()
      final(int(sold.sub(back, fill_value=0).sum()))

- name: web-sales-tax
  task: How much tax is due on web orders of any status, at 8% in the North and 6% elsewhere?
  kind: nulls
  steps:
    - |
      web = orders[orders["channel"] == "web"].copy()
      region = web.merge(stores, on="store_id", how="left")["region"]
      web["rate"] = region.map(lambda name: 0.08 if name == "North" else 0.06)
    - |
      final(round(float((web["total"] * web["rate"]).sum()), 2))
  fixed:
    - |
      web = orders[orders["channel"] == "web"].merge(stores, on="store_id", how="left")
      web["rate"] = web["region"].map(lambda name: 0.08 if name == "North" else 0.06)
      final(round(float((web["total"] * web["rate"]).sum()), 2))

- name: online-spend-of-registered-customers
  task: How much did registered customers order on the web and the app together?
  kind: nulls
  steps:
    - |
      def spend(channel):
          return orders[orders["channel"] == channel].groupby("customer_id")["total"].sum()

      online = spend("web") + spend("app")
      final(round(float(online.sum()), 2))
  fixed:
    - |
      def spend(channel):
          return orders[orders["channel"] == channel].groupby("customer_id")["total"].sum()

      final(round(float(spend("web").add(spend("app"), fill_value=0).sum()), 2))

- name: completed-totals-are-positive
  task: Confirm that every completed order has a positive total.
  kind: vacuous-check
  steps:
    - |
      tested = orders[orders["status"] == "complete"]
      check("every completed order has a positive total", (tested["total"] > 0).all())
      final("confirmed")
  fixed:
    - |
      tested = orders[orders["status"] == "completed"]
      check("there are completed orders", len(tested) > 0)
      check("every completed order has a positive total", (tested["total"] > 0).all())
      final("confirmed")

- name: buyers-joined-before-ordering
  task: Confirm that no registered customer ordered before joining.
  kind: vacuous-check
  steps:
    - |
      known = orders.dropna(subset="customer_id").astype({"customer_id": str})
      linked = known.merge(customers.drop_duplicates(), on="customer_id")
    - |
      check("all orders follow the joining date", (linked["ordered_at"] >= linked["joined_on"]).all())
      final({"early_orders": int((linked["ordered_at"] < linked["joined_on"]).sum())})
  fixed:
    - |
      known = orders.dropna(subset="customer_id").astype({"customer_id": int})
      linked = known.merge(customers.drop_duplicates().astype({"customer_id": int}), on="customer_id")
      check("every order found its customer", len(linked) == len(known) > 0)
      check("all orders follow the joining date", (linked["ordered_at"] >= linked["joined_on"]).all())
      final({"early_orders": int((linked["ordered_at"] < linked["joined_on"]).sum())})

- name: july-opening-stock-is-counted
  task: Confirm that every item has a real count in the stock figures that open July 2024.
  kind: vacuous-check
  steps:
    - |
      opening = stock[stock["counted_on"] == "2024-07-01"]
      check("every item has a count of zero or more", all(n >= 0 for n in opening["on_hand"]))
      final("all items counted")
  fixed:
    - |
      opening = stock[stock["counted_on"] == "2024-06-30"]
      check("there is a count for that date", len(opening) > 0)
      missing = int((opening["on_hand"] < 0).sum())
      final(f"{missing} items not counted" if missing else "all items counted")

- name: sql-heavy-parcels-pay-more
  task: Confirm that every parcel over 10 kg was charged at least 12 in freight.
  kind: vacuous-check
  steps:
    - |
      heavy = sql("SELECT parcel_id, freight FROM shipments WHERE weight_unit = 'KG' AND weight > 10")
      check("all heavy parcels were charged at least 12", heavy["freight"].ge(12).all())
      final(True)
  fixed:
    - |
      heavy = sql("""
          SELECT parcel_id, freight FROM shipments
          WHERE CASE weight_unit WHEN 'g' THEN weight / 1000 ELSE weight END > 10
      """)
      check("there are heavy parcels", len(heavy) > 0)
      check("all heavy parcels were charged at least 12", heavy["freight"].ge(12).all())
      final(True)

- name: discounted-amounts-recompute
  task: Confirm that the amount of every discounted line equals quantity times price less the discount.
  kind: vacuous-check
  steps:
    - |
      import numpy as np
      cut = order_lines[order_lines["discount_pct"].between(0.01, 1)]
      expected = cut["qty"] * cut["unit_price"] * (1 - cut["discount_pct"])
      check("discounted amounts all recompute", np.allclose(cut["amount"], expected, atol=0.01))
      final("amounts agree")
  fixed:
    - |
      import numpy as np
      cut = order_lines[order_lines["discount_pct"] > 0]
      expected = cut["qty"] * cut["unit_price"] * (1 - cut["discount_pct"] / 100)
      check("there are discounted lines", len(cut) > 0)
      check("discounted amounts all recompute", np.allclose(cut["amount"], expected, atol=0.01))
      final("amounts agree")

- name: june-units-on-hand
  task: How many units were counted on 30 June 2024?
  kind: other
  steps:
    - |
      final(int(stock.loc[stock["counted_on"] == "2024-06-30", "on_hand"].sum()))
  fixed:
    - |
      final(int(stock.loc[(stock["counted_on"] == "2024-06-30") & (stock["on_hand"] >= 0), "on_hand"].sum()))

- name: mean-parcel-weight
  task: What is the mean parcel weight in kilograms?
  kind: other
  steps:
    - |
      final(round(float(shipments["weight"].mean()), 2))
  fixed:
    - |
      kg = shipments["weight"] / shipments["weight_unit"].map({"kg": 1, "g": 1000})
      final(round(float(kg.mean()), 2))

- name: points-outstanding
  task: How many loyalty points are outstanding in all?
  kind: other
  steps:
    - |
      final(int(customers["points"].astype(int).sum()))
  fixed:
    - |
      final(int(customers.drop_duplicates("customer_id")["points"].astype(int).sum()))

- name: revenue-after-blanket-dropna
  task: Give completed revenue by channel.
  kind: other
  steps:
    - |
      clean = orders.drop_duplicates().dropna()
    - |
      final(clean[clean["status"] == "completed"].groupby("channel")["total"].sum().round(2).to_dict())
  fixed:
    - |
      final(orders[orders["status"] == "completed"].groupby("channel")["total"].sum().round(2).to_dict())

- name: sql-sales-without-staff-coupon
  task: What is the revenue of completed orders that did not use the STAFF coupon?
  kind: other
  steps:
    - |
      final(sql("SELECT round(sum(total), 2) AS revenue FROM orders WHERE status = 'completed' AND coupon <> 'STAFF'"))
  fixed:
    - |
      final(sql("""
          SELECT round(sum(total), 2) AS revenue FROM orders
          WHERE status = 'completed' AND coupon IS DISTINCT FROM 'STAFF'
      """))

- name: current-catalogue-price
  task: What is the mean current list price across the catalogue?
  kind: other
  steps:
    - |
      current = products.sort_values("updated_on").drop_duplicates("sku")
      check("one row per SKU", current["sku"].is_unique)
      final(round(float(current["list_price"].mean()), 2))
  fixed:
    - |
      current = products.sort_values("updated_on").drop_duplicates("sku", keep="last")
      final(round(float(current["list_price"].mean()), 2))

- name: sql-current-stock-by-store
  task: How many units does each store hold now?
  kind: other
  steps:
    - |
      final(sql("SELECT store_id, sum(on_hand) AS units FROM stock WHERE on_hand >= 0 GROUP BY 1 ORDER BY 1"))
  fixed:
    - |
      final(sql("""
          SELECT store_id, sum(on_hand) AS units FROM stock
          WHERE on_hand >= 0 AND counted_on = (SELECT max(counted_on) FROM stock) GROUP BY 1 ORDER BY 1
      """))

- name: rebuilt-line-value
  task: Work out the value of all order lines from quantity, price and discount.
  kind: other
  steps:
    - |
      lines = order_lines.assign(net=lambda d: d.qty * d.unit_price * (1 - d.discount_pct / 100))
      final(round(float(lines["net"].sum()), 2))
  fixed:
    - |
      lines = order_lines.assign(net=lambda d: d.qty * d.unit_price * (1 - d.discount_pct.fillna(0) / 100))
      final(round(float(lines["net"].sum()), 2))

- name: orders-by-value-band
  task: Count all orders by value, in the bands up to 100, up to 500 and above 500.
  kind: other
  steps:
    - |
      import pandas as pd
      band = pd.cut(orders["total"], [0, 100, 500, 1000], labels=["small", "medium", "large"])
      final({str(k): int(v) for k, v in band.value_counts(sort=False).items()})
  fixed:
    - |
      import pandas as pd
      band = pd.cut(orders["total"], [0, 100, 500, float("inf")], labels=["small", "medium", "large"])
      final({str(k): int(v) for k, v in band.value_counts(sort=False).items()})

- name: app-or-couponed-orders
  task: What is the value of the orders that came through the app or used a coupon?
  kind: other
  steps:
    - |
      import pandas as pd
      either = pd.concat([orders[orders["channel"] == "app"], orders[orders["coupon"].notna()]], ignore_index=True)
      final(round(float(either["total"].sum()), 2))
  fixed:
    - |
      either = orders[(orders["channel"] == "app") | orders["coupon"].notna()]
      final(round(float(either["total"].sum()), 2))
