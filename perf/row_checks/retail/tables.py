"""Seeded exports from a small retailer for the first half of 2024, with the usual mess."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

STORES = [f"S{n:02d}" for n in range(1, 13)]
SKUS = [f"SKU-{n}" for n in range(101, 181)]


def _stores() -> pd.DataFrame:
    """Clean. The last store is not open yet."""
    cities = [
        "Boston",
        "Albany",
        "Portland",
        "Austin",
        "Miami",
        "Atlanta",
        "Newark",
        "Richmond",
        "Denver",
        "Seattle",
        "Reno",
        "Boise",
    ]
    return pd.DataFrame(
        {
            "store_id": STORES,
            "city": cities,
            "region": ["North"] * 3 + ["South"] * 3 + ["East"] * 2 + ["West"] * 4,
            "floor_m2": [820, 450, 390, 1100, 760, 940, 510, 620, 880, 1250, 300, 480],
        }
    )


def _products(rng: Generator) -> pd.DataFrame:
    """Seven SKUs have no category; eight have a second, later row with a new price and cost."""
    price = rng.lognormal(4.1, 0.9, 80).round(2)
    first = pd.DataFrame(
        {
            "sku": SKUS,
            "category": rng.choice(["Kitchen", "Garden", "Toys", "Audio", "Bedding"], 80),
            "brand": rng.choice(["Alder", "Brio+", "Corva", "Dune", "Elm & Co"], 80),
            "list_price": price,
            "cost": (price * rng.uniform(0.4, 0.75, 80)).round(2),
            "updated_on": "2023-09-01",
        }
    )
    first.loc[rng.choice(80, 7, replace=False), "category"] = None
    later = first.sample(8, random_state=1).assign(updated_on="2023-12-15")
    later[["list_price", "cost"]] = (later[["list_price", "cost"]] * 1.12).round(2)
    return pd.concat([first, later], ignore_index=True)


def _customers(rng: Generator) -> pd.DataFrame:
    """Zero-padded ids, ten rows exported twice, shared emails, null segments, variant countries."""
    emails = [f"buyer{n}@example.com" for n in range(1, 209)]
    emails += [f" Buyer{n}@Example.com" for n in range(1, 13)]
    frame = pd.DataFrame(
        {
            "customer_id": [f"{n:05d}" for n in range(1, 221)],
            "email": emails,
            "segment": rng.choice(["Consumer", "Trade", "Student", None], 220, p=[0.55, 0.2, 0.13, 0.12]),
            "country": rng.choice(["US", "USA", "us", "Canada", "CA"], 220, p=[0.55, 0.15, 0.05, 0.17, 0.08]),
            "joined_on": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 1090, 220), unit="D"),
            "points": rng.integers(0, 2500, 220).astype(str),
        }
    )
    return pd.concat([frame, frame.sample(10, random_state=2)], ignore_index=True)


def _sales(rng: Generator, products: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Guests have no customer id, a null discount means none, and one SKU sold is not in the catalogue."""
    n, ids = 700, np.arange(10001, 10701)
    prices = products.groupby("sku")["list_price"].last().to_dict() | {"SKU-900": 45.0}
    rows = [
        (order, i + 1, str(sku))
        for order in ids
        for i, sku in enumerate(rng.choice([*SKUS[:75], "SKU-900"], rng.integers(1, 5), replace=False))
    ]
    lines = pd.DataFrame(rows, columns=["order_id", "line_no", "sku"])
    lines["qty"] = rng.choice([1, 2, 3, 6], len(lines), p=[0.55, 0.25, 0.14, 0.06])
    lines["unit_price"] = lines["sku"].map(prices)
    lines["discount_pct"] = rng.choice([np.nan, 5, 10, 25], len(lines), p=[0.65, 0.12, 0.15, 0.08])
    net = lines["qty"] * lines["unit_price"] * (1 - lines["discount_pct"].fillna(0) / 100)
    lines["amount"] = net.round(2)
    minutes = np.sort(rng.integers(0, 182, n) * 1440 + rng.integers(480, 1320, n))
    orders = pd.DataFrame(
        {
            "order_id": ids,
            "customer_id": pd.array(rng.integers(1, 201, n), dtype="Int64"),
            "store_id": rng.choice(STORES[:11], n),
            "ordered_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, unit="min"),
            "channel": rng.choice(["web", "app", "till"], n, p=[0.45, 0.2, 0.35]),
            "status": rng.choice(["completed", "open", "cancelled"], n, p=[0.85, 0.07, 0.08]),
            "coupon": rng.choice([None, "WELCOME", "SPRING", "STAFF"], n, p=[0.7, 0.12, 0.13, 0.05]),
            "total": lines.groupby("order_id")["amount"].sum().round(2).to_numpy(),
        }
    )
    orders.loc[rng.random(n) < 0.08, "customer_id"] = pd.NA
    return orders, lines


def _returns(rng: Generator, orders: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
    """Typed at the service desk: untidy SKUs and reasons, refunds as text, day-first dates."""
    sold = lines.merge(orders[orders["status"] == "completed"], on="order_id").sample(150, random_state=3)
    day = sold["ordered_at"] + pd.to_timedelta(rng.integers(8, 45, 150), unit="D")
    reasons = ["Damaged", "damaged", "Wrong item", "wrong item ", "Changed mind", None]
    return pd.DataFrame(
        {
            "return_id": [f"R{n:04d}" for n in range(1, 151)],
            "order_id": sold["order_id"],
            "sku": [rng.choice([s, s.lower(), s + " "], p=[0.78, 0.14, 0.08]) for s in sold["sku"]],
            "qty": sold["qty"],
            "refund": [f"{a:,.2f}" if a < 400 else f"${a:,.2f}" for a in sold["amount"]],
            "returned_on": day.dt.strftime("%d/%m/%Y"),
            "reason": rng.choice(reasons, 150, p=[0.22, 0.1, 0.18, 0.07, 0.3, 0.13]),
        }
    )


def _shipments(rng: Generator, orders: pd.DataFrame) -> pd.DataFrame:
    """One row a parcel. Some orders have two; weights come in kg or g; some are not delivered."""
    sent = orders.query("channel != 'till' and status == 'completed'").sample(frac=0.96, random_state=4)
    sent = pd.concat([sent, sent.head(55)]).sort_values("order_id").reset_index(drop=True)
    n = len(sent)
    shipped = sent["ordered_at"] + pd.to_timedelta(rng.integers(3, 70, n), unit="h")
    delivered = shipped + pd.to_timedelta(rng.integers(14, 120, n), unit="h")
    kg, grams = rng.uniform(0.3, 14, n).round(1), rng.random(n) < 0.1
    return pd.DataFrame(
        {
            "parcel_id": np.arange(1, n + 1),
            "order_id": sent["order_id"],
            "carrier": rng.choice(
                ["UPS", "ups", "FedEx", "Fed Ex", "DHL"], n, p=[0.33, 0.07, 0.27, 0.08, 0.25]
            ),
            "shipped_at": shipped,
            "delivered_at": delivered.mask(rng.random(n) < 0.07),
            "weight": np.where(grams, kg * 1000, kg),
            "weight_unit": np.where(grams, "g", "kg"),
            "freight": (4.5 + kg * 0.8).round(2),
        }
    )


def _stock(rng: Generator) -> pd.DataFrame:
    """Three month-end counts; -999 stands for not counted."""
    keys = [pd.to_datetime(["2024-04-30", "2024-05-31", "2024-06-30"]), STORES[:11], SKUS[::2]]
    frame = pd.MultiIndex.from_product(keys, names=["counted_on", "store_id", "sku"]).to_frame(index=False)
    frame["on_hand"] = np.where(rng.random(len(frame)) < 0.008, -999, rng.integers(0, 120, len(frame)))
    frame["reorder_at"] = rng.choice([5, 10, 15], len(frame))
    return frame


def make(folder: Path) -> dict[str, object]:
    """Return the inputs by name; three are CSV files written to `folder`."""
    rng = np.random.default_rng(2024)
    products = _products(rng)
    orders, lines = _sales(rng, products)
    targets = pd.DataFrame(
        [
            (store, f"2024-{m:02d}", int(rng.integers(30, 60)) * 100)
            for store in range(1, 12)
            for m in range(1, 7)
        ],
        columns=["store_no", "month", "target"],
    )
    inputs: dict[str, object] = {
        "orders": orders,
        "order_lines": lines,
        "customers": _customers(rng),
        "shipments": _shipments(rng, orders),
        "stock": _stock(rng),
        "returns": _returns(rng, orders, lines),
    }
    files = {"products": products, "stores": _stores(), "targets": targets}
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in files.items():
        inputs[name] = path = folder / f"{name}.csv"
        frame.to_csv(path, index=False)
    return inputs
