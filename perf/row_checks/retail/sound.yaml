- name: completed-revenue-by-region
  task: Give the revenue of completed orders by store region.
  steps:
    - |
      done = orders[orders["status"] == "completed"]
      joined = done.merge(stores, on="store_id", how="left", validate="many_to_one")
      final(joined.groupby("region")["total"].sum().round(2).to_dict())

- name: line-revenue-by-category
  task: Give the line amounts of all orders by product category, with anything uncategorised under Unknown.
  steps:
    - |
      print(products.shape, products["sku"].nunique(), products["category"].isna().sum())
    - |
      latest = products.sort_values("updated_on").drop_duplicates("sku", keep="last")
      lines = order_lines.merge(latest[["sku", "category"]], on="sku", how="left")
      lines["category"] = lines["category"].fillna("Unknown")
      by_category = lines.groupby("category")["amount"].sum()
      check("categories add up to all lines", abs(by_category.sum() - order_lines["amount"].sum()) < 0.01)
      final(by_category.round(2).to_dict())

- name: units-by-channel
  task: How many units did each channel sell on completed orders?
  steps:
    - |
      import pandas as pd
      both = pd.merge(orders.query("status == 'completed'"), order_lines, on="order_id")
      final(both.groupby("channel", as_index=False).agg(units=("qty", "sum")))

- name: sql-monthly-revenue
  task: Give the number and value of completed orders for each month.
  steps:
    - |
      final(sql("""
          SELECT strftime(ordered_at, '%Y-%m') AS month, count(*) AS n, round(sum(total), 2) AS revenue
          FROM orders WHERE status = 'completed' GROUP BY 1 ORDER BY 1
      """))

- name: customers-who-never-ordered
  task: List the customer ids that have no order.
  steps:
    - |
      ids = customers["customer_id"].drop_duplicates()
      buyers = orders["customer_id"].dropna().astype(int)
      final(sorted(ids[~ids.astype(int).isin(buyers)]))

- name: refund-total-after-second-look
  task: What is the total amount refunded?
  steps:
    - |
      import pandas as pd
      refund = pd.to_numeric(returns["refund"], errors="coerce")
      print(refund.sum(), refund.isna().sum())
      print(returns.loc[refund.isna(), "refund"].head())
    - |
      # The larger refunds carry a dollar sign and a thousands comma.
      refund = pd.to_numeric(returns["refund"].str.replace(r"[$,]", "", regex=True))
      check("every refund was read", refund.notna().all())
      final(round(float(refund.sum()), 2))

- name: march-order-value
  task: What is the value of all orders placed in March 2024, whatever their status?
  steps:
    - |
      in_march = (orders["ordered_at"] >= "2024-03-01") & (orders["ordered_at"] < "2024-04-01")
      final(round(float(orders.loc[in_march, "total"].sum()), 2))

- name: freight-by-carrier
  task: Give the freight paid to each carrier.
  steps:
    - |
      print(shipments["carrier"].value_counts())
    - |
      names = {"ups": "UPS", "Fed Ex": "FedEx"}
      final(shipments.assign(carrier=lambda d: d["carrier"].replace(names))
            .groupby("carrier")["freight"].sum().round(2).to_dict())

- name: sql-unshipped-orders
  task: List the completed web and app orders that have no parcel.
  steps:
    - |
      missing = sql("""
          SELECT o.order_id, o.total
          FROM orders o LEFT JOIN shipments s ON s.order_id = o.order_id
          WHERE o.status = 'completed' AND o.channel IN ('web', 'app') AND s.parcel_id IS NULL
          ORDER BY 1
      """)
      final(missing)

- name: recall-watch-list
  task: How many orders of any status contain one of the recalled items SKU-104, SKU-133, SKU-179 and SKU-412?
  steps:
    - |
      import pandas as pd
      recalled = pd.DataFrame({"sku": ["SKU-104", "SKU-133", "SKU-179", "SKU-412"]})
      hits = order_lines.merge(recalled, on="sku")
      final(int(hits["order_id"].nunique()))

- name: pairs-bought-together
  task: Which pairs of SKUs appear together in at least five orders?
  steps:
    - |
      basket = order_lines[["order_id", "sku"]]
      pairs = basket.merge(basket, on="order_id", suffixes=("_a", "_b"))
      pairs = pairs[pairs["sku_a"] < pairs["sku_b"]]
      counts = pairs.groupby(["sku_a", "sku_b"]).size().reset_index(name="n")
      final(counts[counts["n"] >= 5].reset_index(drop=True))

- name: parcels-delivered-before-dispatch
  task: List any parcels recorded as delivered before they were shipped.
  steps:
    - |
      odd = shipments[shipments["delivered_at"] < shipments["shipped_at"]]
      check("no parcel arrives before it leaves", odd.empty)
      final(odd["parcel_id"].tolist())

- name: totals-match-lines
  task: Confirm that each order total equals the sum of its lines and give the number that do not.
  steps:
    - |
      import numpy as np
      from_lines = order_lines.groupby("order_id")["amount"].sum().rename("from_lines")
      compared = orders.join(from_lines, on="order_id")
      agrees = np.isclose(compared["total"], compared["from_lines"], atol=0.005, rtol=0)
      check("every total equals its lines", agrees.all())
      final(int((~agrees).sum()))

- name: store-target-attainment
  task: Give each trading store's completed revenue as a percentage of its half-year target.
  steps:
    - |
      goal = targets.assign(store_id=targets["store_no"].map("S{:02d}".format))
      goal = goal.groupby("store_id", as_index=False)["target"].sum()
      actual = orders.query("status == 'completed'").groupby("store_id", as_index=False)["total"].sum()
    - |
      table = goal.merge(actual, on="store_id", validate="one_to_one")
      check("all stores with a target are present", len(table) == len(goal))
      table["pct"] = (100 * table["total"] / table["target"]).round(1)
      final(table[["store_id", "pct"]])

- name: sql-latest-stock-by-region
  task: How many units were counted in each region at the latest stock count?
  steps:
    - |
      print(sql("SELECT min(on_hand), max(on_hand), count(DISTINCT counted_on) FROM stock"))
    - |
      final(sql("""
          SELECT s.region, sum(k.on_hand) AS units
          FROM stock k JOIN stores s USING (store_id)
          WHERE k.counted_on = (SELECT max(counted_on) FROM stock) AND k.on_hand <> -999
          GROUP BY s.region ORDER BY s.region
      """))

- name: region-channel-pivot
  task: Tabulate completed revenue with regions as rows and channels as columns.
  steps:
    - |
      region_of = stores.set_index("store_id")["region"]
      table = (
          orders.loc[orders["status"].eq("completed")]
          .assign(region=lambda d: d["store_id"].map(region_of))
          .pivot_table(index="region", columns="channel", values="total", aggfunc="sum", fill_value=0)
          .round(2)
      )
      final(table.reset_index())

- name: coupon-use
  task: For each coupon code, how many orders used it?
  steps:
    - |
      final(orders.groupby("coupon")["order_id"].count().to_dict())

- name: mean-days-in-transit
  task: What is the mean time in transit, in days, of delivered parcels?
  steps:
    - |
      arrived = shipments.dropna(subset=["delivered_at"])
      days = (arrived["delivered_at"] - arrived["shipped_at"]).dt.total_seconds() / 86400
      final(round(float(days.mean()), 2))

- name: returned-units-by-brand
  task: Give the returned units by brand, with items outside the catalogue under Unlisted.
  steps:
    - |
      first_try = returns.merge(products, on="sku")
      print(len(returns), len(first_try), first_try["return_id"].nunique())
      print(sorted(set(returns["sku"]) - set(products["sku"]))[:10])
    - |
      brands = products[["sku", "brand"]].drop_duplicates()
      tidy = returns.assign(sku=returns["sku"].str.strip().str.upper())
      tidy = tidy.merge(brands, on="sku", how="left", validate="m:1").fillna({"brand": "Unlisted"})
      check("one row per return", len(tidy) == len(returns))
      final(tidy.groupby("brand")["qty"].sum().to_dict())

- name: sql-top-customers
  task: Who are the five registered customers with the highest completed spend, and what are their emails?
  steps:
    - |
      final(sql("""
          WITH people AS (
              SELECT DISTINCT CAST(customer_id AS INTEGER) AS id, lower(trim(email)) AS email FROM customers
          )
          SELECT p.id, p.email, round(sum(o.total), 2) AS spend
          FROM orders o JOIN people p ON p.id = o.customer_id
          WHERE o.status = 'completed'
          GROUP BY p.id, p.email ORDER BY spend DESC LIMIT 5
      """))

- name: revenue-by-segment
  task: Split completed revenue by customer segment, showing guests and customers with no segment separately.
  steps:
    - |
      def one_row_each(frame):
          frame = frame.drop_duplicates().copy()
          frame["customer_id"] = frame["customer_id"].astype(int).astype("Int64")
          frame["segment"] = frame["segment"].fillna("No segment")
          return frame[["customer_id", "segment"]]

      sales = orders[orders.status == "completed"].merge(customers.pipe(one_row_each), how="left", on="customer_id")
      sales.loc[sales.customer_id.isna(), "segment"] = "Guest"
      final(sales.groupby("segment").total.sum().round(2).to_dict())

- name: total-parcel-weight
  task: What is the total weight shipped, in kilograms?
  steps:
    - |
      import numpy as np
      kg = np.where(shipments["weight_unit"] == "g", shipments["weight"] / 1000, shipments["weight"])
      final(round(float(kg.sum()), 1))

- name: returns-per-month
  task: How many returns came back in each calendar month?
  steps:
    - |
      import pandas as pd
      day = pd.to_datetime(returns["returned_on"], format="%d/%m/%Y")
      final(day.dt.strftime("%Y-%m").value_counts().sort_index().to_dict())

- name: sql-order-return-rate
  task: What percentage of completed orders had at least one return?
  steps:
    - |
      row = sql("""
          SELECT count(DISTINCT r.order_id) AS returned, count(DISTINCT o.order_id) AS completed
          FROM orders o LEFT JOIN returns r ON r.order_id = o.order_id
          WHERE o.status = 'completed'
      """).iloc[0]
      final(round(100 * float(row["returned"]) / float(row["completed"]), 2))

- name: products-never-sold
  task: Which catalogue SKUs appear on no order line?
  steps:
    - |
      marked = products.merge(order_lines[["sku"]].drop_duplicates(), on="sku", how="left", indicator=True)
      final(sorted(marked.loc[marked["_merge"] == "left_only", "sku"].unique()))

- name: orders-per-store-with-zeros
  task: Count the orders of every store, including stores with none.
  steps:
    - |
      joined = stores.merge(orders, on="store_id", how="left")
      final(joined.groupby("city")["order_id"].count().to_dict())

- name: customers-per-country
  task: How many customer accounts are there in each country?
  steps:
    - |
      print(customers["country"].value_counts(dropna=False))
      print(customers.duplicated().sum(), customers["customer_id"].duplicated().sum())
    - |
      country = {"US": "United States", "USA": "United States", "CA": "Canada", "CANADA": "Canada"}
      accounts = customers.drop_duplicates("customer_id").copy()
      accounts["country"] = accounts["country"].str.upper().map(country)
      check("each spelling is known", accounts["country"].notna().all())
      final(accounts["country"].value_counts().to_dict())

- name: sql-gross-margin
  task: What is the gross margin percentage on completed sales of catalogue products, at the latest cost?
  steps:
    - |
      costs = sql("""
          SELECT sku, cost FROM products
          QUALIFY row_number() OVER (PARTITION BY sku ORDER BY updated_on DESC) = 1
      """)
    - |
      margin = sql("""
          SELECT 100 * (1 - sum(l.qty * c.cost) / sum(l.amount)) AS pct
          FROM order_lines l JOIN costs c ON c.sku = l.sku JOIN orders o ON o.order_id = l.order_id
          WHERE o.status = 'completed'
      """)
      final(round(float(margin["pct"][0]), 2))

- name: overall-discount-rate
  task: What percentage of the undiscounted value of all order lines was given away as discount?
  steps:
    - |
      import numpy as np
      gross = order_lines["qty"] * order_lines["unit_price"]
      final(round(float(np.average(order_lines["discount_pct"].fillna(0), weights=gross)), 2))

- name: mean-discount-where-given
  task: On lines that have a discount, what is the mean discount percentage?
  steps:
    - |
      final(round(float(order_lines["discount_pct"].mean()), 2))

- name: repeat-buyer-share
  task: Of the registered customers with a completed order, what share have two or more?
  steps:
    - |
      per_customer = orders.query("status == 'completed'").groupby("customer_id").size()
      final({"buyers": len(per_customer), "repeat_share": round(float((per_customer >= 2).mean()), 4)})

- name: sql-quick-reorders
  task: How many orders were placed within seven days after an earlier order by the same customer?
  steps:
    - |
      found = sql("""
          SELECT count(DISTINCT b.order_id) AS n
          FROM orders a JOIN orders b
            ON a.customer_id = b.customer_id AND b.ordered_at > a.ordered_at
           AND b.ordered_at <= a.ordered_at + INTERVAL 7 DAY
      """)
      final(int(found.iloc[0, 0]))

- name: reorder-list
  task: List the store and SKU pairs counted below their reorder level on 30 June 2024.
  steps:
    - |
      june = stock[stock["counted_on"] == "2024-06-30"]
      low = june.query("0 <= on_hand < reorder_at")
      final(low[["store_id", "sku", "on_hand", "reorder_at"]].reset_index(drop=True))

- name: freight-share-of-shipped-value
  task: What is freight as a percentage of the value of the orders that were shipped?
  steps:
    - |
      joined = orders.merge(shipments, on="order_id")
      print(joined["freight"].sum() / joined["total"].sum())
      print(len(joined), joined["order_id"].nunique())
    - |
      # An order with two parcels was counted twice, so add up freight per order first.
      freight = shipments.groupby("order_id", as_index=False)["freight"].sum()
      joined = orders.merge(freight, on="order_id", validate="1:1")
      final(round(float(100 * joined["freight"].sum() / joined["total"].sum()), 2))

- name: weekday-revenue-loop
  task: Which day of the week has the most completed revenue, and how much?
  steps:
    - |
      from collections import defaultdict
      takings = defaultdict(float)
      for row in orders.itertuples():
          if row.status == "completed":
              takings[row.ordered_at.day_name()] += row.total
      best = max(takings, key=takings.get)
      final({"day": best, "revenue": round(takings[best], 2)})

- name: sql-return-reasons
  task: Count the returns by reason, including those with none given.
  steps:
    - |
      print(sql("SELECT reason, count(*) FROM returns GROUP BY reason"))
    - |
      reasons = sql("""
          SELECT coalesce(lower(trim(reason)), 'not given') AS why, count(*) AS n
          FROM returns GROUP BY 1 ORDER BY n DESC, why
      """)
      check("every return is counted", reasons["n"].sum() == len(returns))
      final(reasons)

- name: top-points-balances
  task: Give the five highest loyalty point balances and their accounts.
  steps:
    - |
      final(customers.drop_duplicates().astype({"points": int}).nlargest(5, "points")[["customer_id", "points"]])

- name: accounts-sharing-an-email
  task: Find the pairs of different accounts that share an email address, ignoring case and spaces.
  steps:
    - |
      people = customers[["customer_id", "email"]].drop_duplicates()
      people["email"] = people["email"].str.strip().str.lower()
      twins = people.merge(people, on="email").query("customer_id_x < customer_id_y")
      final(twins[["customer_id_x", "customer_id_y"]].values.tolist())

- name: first-order-channel
  task: Through which channel did registered customers place their first order of the period?
  steps:
    - |
      firsts = (orders.dropna(subset="customer_id")
                .sort_values(["ordered_at", "order_id"])
                .drop_duplicates("customer_id"))
      final(firsts["channel"].value_counts().to_dict())

- name: sql-returns-without-order
  task: List any returns that refer to an order that does not exist.
  steps:
    - |
      orphans = sql("""
          SELECT return_id FROM returns r
          WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.order_id = r.order_id)
      """)
      check("every return has an order", len(orphans) == 0)
      final(orphans["return_id"].tolist())

- name: month-on-month-growth
  task: Give the month-on-month percentage change in completed revenue.
  steps:
    - |
      monthly = orders[orders["status"] == "completed"].set_index("ordered_at")["total"].resample("MS").sum()
      growth = monthly.pct_change().dropna().mul(100).round(1)
      final({month.strftime("%Y-%m"): float(value) for month, value in growth.items()})

- name: net-revenue-by-store
  task: Give each trading store's completed revenue less refunds.
  steps:
    - |
      def money(text):
          return float(text.replace("$", "").replace(",", ""))

      refunded = returns.assign(refund=returns["refund"].apply(money)).groupby("order_id")["refund"].sum()
    - |
      done = orders[orders["status"] == "completed"].merge(refunded.reset_index(), on="order_id", how="left")
      done["net"] = done["total"] - done["refund"].fillna(0)
      check("all refunds are deducted", abs(done["refund"].sum() - refunded.sum()) < 0.01)
      final(done.groupby("store_id")["net"].sum().round(2).to_dict())

- name: order-size-bands
  task: Count the orders under 100, from 100 to under 500, and of 500 or more.
  steps:
    - |
      import numpy as np
      import pandas as pd
      band = pd.cut(orders["total"], [0, 100, 500, np.inf], right=False, labels=["small", "medium", "large"])
      final({str(k): int(v) for k, v in band.value_counts(sort=False).items()})

- name: sql-store-months-on-target
  task: In how many months did each store's completed revenue reach its target?
  steps:
    - |
      final(sql("""
          WITH actual AS (
              SELECT CAST(substr(store_id, 2) AS INTEGER) AS store_no,
                     strftime(ordered_at, '%Y-%m') AS month, sum(total) AS revenue
              FROM orders WHERE status = 'completed' GROUP BY 1, 2
          )
          SELECT t.store_no, count(*) FILTER (WHERE coalesce(a.revenue, 0) >= t.target) AS months_met
          FROM targets t LEFT JOIN actual a ON a.store_no = t.store_no AND a.month = t.month
          GROUP BY 1 ORDER BY 1
      """))

- name: stock-value-at-cost
  task: What is the stock counted on the latest date worth at the latest cost?
  steps:
    - |
      import numpy as np
      cost = products.sort_values("updated_on").groupby("sku")["cost"].last()
      now = stock.loc[stock["counted_on"] == stock["counted_on"].max()].copy()
      now["on_hand"] = now["on_hand"].replace(-999, np.nan)
      now["cost"] = now["sku"].map(cost)
      check("each stocked item has a cost", now["cost"].notna().all())
      final({"value": round(float((now["on_hand"] * now["cost"]).sum()), 2),
             "not_counted": int(now["on_hand"].isna().sum())})

- name: cancellation-rate-by-channel
  task: What percentage of each channel's orders were cancelled?
  steps:
    - |
      import pandas as pd
      shares = pd.crosstab(orders["channel"], orders["status"], normalize="index")
      final((shares["cancelled"] * 100).round(1).to_dict())

- name: kitchen-order-value
  task: What is the full value of the completed orders that contain at least one Kitchen product?
  steps:
    - |
      kitchen = products.loc[products["category"] == "Kitchen", "sku"]
      with_kitchen = order_lines.loc[order_lines["sku"].isin(kitchen), "order_id"]
      chosen = orders[orders["order_id"].isin(with_kitchen) & (orders["status"] == "completed")]
      final(round(float(chosen["total"].sum()), 2))

- name: sql-best-sku-per-region
  task: Which SKU has the highest completed revenue in each region?
  steps:
    - |
      final(sql("""
          SELECT region, sku, round(sum(amount), 2) AS revenue
          FROM stores JOIN orders USING (store_id) JOIN order_lines USING (order_id)
          WHERE status = 'completed'
          GROUP BY region, sku
          QUALIFY rank() OVER (PARTITION BY region ORDER BY sum(amount) DESC) = 1
          ORDER BY region
      """))

- name: late-returns
  task: How many returns came back more than 30 calendar days after the order date?
  steps:
    - |
      import pandas as pd
      back = returns.merge(orders[["order_id", "ordered_at"]], on="order_id", how="left")
      back["gap"] = (pd.to_datetime(back["returned_on"], dayfirst=True) - back["ordered_at"].dt.normalize()).dt.days
      check("no return precedes its order", (back["gap"] >= 0).all())
      final(int((back["gap"] > 30).sum()))

- name: price-rises
  task: For the SKUs whose price was revised, give the old and the new list price.
  steps:
    - |
      old = products[products["updated_on"] == products["updated_on"].min()]
      new = products[products["updated_on"] > products["updated_on"].min()]
      changed = old.merge(new, on="sku", suffixes=("_old", "_new"))
      final(changed[["sku", "list_price_old", "list_price_new"]])

- name: returned-quantity-within-sold
  task: Confirm that no return is for more units than its order line, and say how many were compared.
  steps:
    - |
      returns["sku"] = returns["sku"].str.upper().str.strip()
      matched = returns.merge(order_lines, on=["order_id", "sku"], suffixes=("_back", "_sold"))
    - |
      check("every return found its line", len(matched) == len(returns))
      check("no more came back than was sold", (matched["qty_back"] <= matched["qty_sold"]).all())
      final(len(matched))

- name: sql-basket-size-redone
  task: Give the mean order value and mean units per order for each channel, over all orders.
  steps:
    - |
      draft = sql("""
          SELECT channel, count(*) AS n, avg(total) AS value, avg(qty) AS units
          FROM orders JOIN order_lines USING (order_id) GROUP BY channel
      """)
      print(draft, draft["n"].sum(), len(orders))
    - |
      # The draft averaged over lines. Go back to one row per order.
      baskets = sql("""
          SELECT channel, count(*) AS n, round(avg(total), 2) AS value, round(avg(units), 2) AS units
          FROM orders
          JOIN (SELECT order_id, sum(qty) AS units FROM order_lines GROUP BY order_id) USING (order_id)
          GROUP BY channel ORDER BY channel
      """)
      check("each order counts once", baskets["n"].sum() == len(orders))
      final(baskets)

- name: revenue-per-square-metre
  task: Give completed revenue per square metre for each region, over stores that have traded.
  steps:
    - |
      revenue = orders.query("status == 'completed'").groupby("store_id")["total"].sum()
      sums = stores.join(revenue, on="store_id", how="inner").groupby("region")[["total", "floor_m2"]].sum()
      final((sums["total"] / sums["floor_m2"]).round(2).to_dict())

- name: skus-making-eighty-percent
  task: How many of the best-selling SKUs does it take to reach 80% of the value of all order lines?
  steps:
    - |
      import numpy as np
      values = np.sort(order_lines.groupby("sku")["amount"].sum().to_numpy())[::-1]
      final(int(np.searchsorted(np.cumsum(values) / values.sum(), 0.8) + 1))

- name: stock-change-may-to-june
  task: Over the items counted on both dates, how did each store's units change from 31 May to 30 June?
  steps:
    - |
      counted = stock[stock["on_hand"] >= 0]
      may = counted[counted["counted_on"].dt.month == 5]
      june = counted[counted["counted_on"].dt.month == 6]
      both = may.merge(june, on=["store_id", "sku"], suffixes=("_may", "_june"))
      final(both.eval("change = on_hand_june - on_hand_may").groupby("store_id")["change"].sum().to_dict())

- name: sql-first-quarter-coupon-share
  task: What percentage of the orders placed from 1 January to 31 March 2024 used a coupon?
  steps:
    - |
      share = sql("""
          SELECT round(100.0 * count(coupon) / count(*), 1) AS pct FROM orders
          WHERE CAST(ordered_at AS DATE) BETWEEN DATE '2024-01-01' AND DATE '2024-03-31'
      """)
      final(float(share["pct"].iloc[0]))

- name: non-staff-revenue
  task: What is the revenue of completed orders that did not use the STAFF coupon?
  steps:
    - |
      keep = (orders["status"] == "completed") & (orders["coupon"] != "STAFF")
      final(round(float(orders["total"][keep].sum()), 2))

- name: store-month-grid-gaps
  task: List the store and month combinations from January to June with fewer than five orders, including none.
  steps:
    - |
      import pandas as pd
      months = pd.DataFrame({"month": range(1, 7)})
      grid = stores[["store_id"]].merge(months, how="cross")
      counts = orders.groupby(["store_id", orders["ordered_at"].dt.month.rename("month")]).size()
      grid = grid.merge(counts.reset_index(name="n"), on=["store_id", "month"], how="left").fillna({"n": 0})
      final(grid[grid["n"] < 5].reset_index(drop=True))

- name: sql-cancelled-but-shipped
  task: Were any parcels sent for cancelled orders, and what freight did they cost?
  steps:
    - |
      wasted = sql("""
          SELECT s.parcel_id, s.freight FROM shipments s JOIN orders o ON o.order_id = s.order_id
          WHERE o.status = 'cancelled'
      """)
      final({"parcels": len(wasted), "freight": float(wasted["freight"].sum())})

- name: split-order-value
  task: How many orders went out in more than one parcel, and what are they worth?
  steps:
    - |
      parcels = orders.merge(shipments, on="order_id")
      per_order = parcels.groupby("order_id").agg(parcels=("parcel_id", "nunique"), total=("total", "first"))
    - |
      split = per_order[per_order["parcels"] > 1]
      final({"orders": len(split), "value": round(float(split["total"].sum()), 2)})
