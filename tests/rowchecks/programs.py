"""Programs on the tables of `tests.payments`: wrong ones, sound ones and ones that cannot be watched."""

REPEATED = "the sum of `gross` rose by 301.30"
MISTAKES = {
    "sum_of_repeats": [
        (
            "pay.merge(sites, on='payee').gross.sum()",
            "turned 5 rows of `pay` into 7, because 1 key is twice in `sites`",
        ),
        ("pd.merge(left=pay, right=sites)['gross'].sum()", REPEATED),
        ("pay.pipe(pd.merge, sites).gross.sum()", REPEATED),
        ("pay.pipe(lambda d: d.merge(sites)).gross.agg('sum')", REPEATED),
        ("sum(sites.merge(pay, how='right').gross)", REPEATED),
        ("np.sum(pay.join(sites.set_index('payee'), on='payee').gross.to_numpy())", "301.30"),
        ("pay.merge(sites)[['gross', 'rent']].sum()['gross']", REPEATED),
        ("pay.merge(sites).agg({'gross': 'sum'})", REPEATED),
        ("pay.merge(sites).groupby('site').agg(total=('gross', 'sum'))", REPEATED),
        ("pay.merge(sites).pivot_table('gross', 'site', aggfunc='sum')", REPEATED),
        ("pay.merge(sites).groupby('site').apply(lambda d: d.gross.sum())", "rose by"),
        ("pay.merge(sites).assign(net=lambda d: d.gross / 2).net.sum()", "rose by 150.65"),
        ("def joined(d):\n    return d.merge(sites)\nanswer = joined(pay).gross.sum()", REPEATED),
        (
            "m = pay.merge(sites)\nm.rename(columns={'gross': 'g'}, inplace=True)\nanswer = m.g.sum()",
            "rose by 301.30",
        ),
        ("pay.merge(payees).budget.sum()", "the sum of `budget` rose by 4,000"),
        ("pay.payee.map(payees.set_index('payee').budget).sum()", "rose by 4,000"),
        ("pay.groupby('payee').gross.transform('sum').sum()", "put each group's sum on all of its rows"),
        ("sql('SELECT sum(gross) FROM pay JOIN sites USING (payee)')", REPEATED),
        ("sql('SELECT sum(p.gross) FROM pay p, sites s WHERE p.payee = s.payee')", REPEATED),
        ("sql('WITH j AS (SELECT * FROM pay JOIN sites USING (payee)) SELECT sum(gross) FROM j')", REPEATED),
        ("sql('SELECT gross FROM pay JOIN sites USING (payee)').gross.sum()", REPEATED),
        ("m = pay.merge(sites)\nanswer = sql('SELECT sum(gross) FROM m')", REPEATED),
        (
            "from decimal import Decimal\nanswer = pay.merge(sites).gross.astype(str).map(Decimal).sum()",
            "301.30",
        ),
        ("pay.merge(sites).gross.cumsum().iloc[-1]", REPEATED),
        ("sum(rows.gross.sum() for _, rows in pay.merge(sites).groupby('team'))", "in one of 2 sums"),
    ],
    "count_of_repeats": [
        ("len(pay.merge(sites))", "the count rose by 2"),
        ("sql('SELECT count(*) FROM pay JOIN sites USING (payee)')", "the count rose by 2"),
    ],
    "average_of_repeats": [
        ("pay.merge(sites).gross.mean()", "a mean of `gross` is 193.47, and 210.60 with each row once"),
        ("pay.merge(sites).gross.describe()['mean']", "a mean of `gross`"),
    ],
    "keys_nearly_match": [
        (
            "len(typed.merge(payees))",
            "2 rows of `typed` whose key differs only in how it is written, such as «a» and «A»",
        ),
        ("typed.merge(payees, how='left').budget.sum()", "2 rows of `typed`"),
        ("typed.payee.map(payees.set_index('payee').rate).mean()", "no match for 2 rows"),
        ("typed[~typed.payee.isin(payees.payee)]", "«a» and «A»"),
        ("len(typed.merge(pay.assign(code=pay.id.astype(str)), on='code'))", "«001» and «1»"),
        ("typed.code.isin(pay.id).sum()", "«001» and the number «1»"),
        ("sql('SELECT count(*) FROM typed JOIN payees USING (payee)')", "2 rows of `typed`"),
        ("sql('SELECT * FROM typed ANTI JOIN payees USING (payee)')", "2 rows of `typed`"),
        ("sql('FROM typed t WHERE NOT EXISTS (FROM payees p WHERE p.payee = t.payee)')", "«a» and «A»"),
    ],
    "null_keys_left_out": [
        ("pay.groupby('team').gross.sum()", "left out 1 row with no `team`, holding 300.80 of `gross`"),
        ("pay.pivot_table('gross', 'payee', 'team', 'sum')", "left out 1 row with no `team`"),
        ("pd.crosstab(pay.payee, pay.team)", "left out 1 row with no `team`"),
        ("{team: rows.gross.sum() for team, rows in pay.groupby('team')}", "left out 1 row"),
        (
            "pd.crosstab(pay.payee, pay.team, pay.gross, aggfunc='sum').sum(axis=1).nlargest(1)",
            "left out 1 row",
        ),
        ("pay.query('id < 4').groupby('team').gross.sum().idxmax()", "(see pay.csv, line 6)"),
        ("pay.groupby(pd.cut(pay.gross, [0, 200, 500])).gross.sum().tolist()", "1 row in no bin"),
        ("save(pay.groupby('team').gross.sum().reset_index(), 'teams.csv')\nanswer = 1", "left out 1 row"),
    ],
    "spellings_missed": [
        (
            "pay[pay.status == 'paid'].gross.sum()",
            "looked for «paid» in `status`, and missed 1 row written as «Paid»",
        ),
        ("pay.loc[pay['status'].eq('paid'), 'gross'].sum()", "«Paid»"),
        ("wanted = ['paid']\nanswer = len(pay.query('status in @wanted & gross > 0'))", "«Paid»"),
        ("pay[pay.status != 'paid'].gross.sum()", "«Paid»"),
        ("len(pay[pay.id == '3'])", "written as numbers, «3»"),
        ("sql(\"SELECT sum(gross) FROM pay WHERE status = 'paid'\")", "«Paid»"),
        ("pay[pay.status.values == 'paid'].gross.sum()", "«Paid» (see pay.csv, line 5)"),
        ("pay.set_index('status').loc['paid', 'gross'].sum()", "«Paid»"),
        ("sql(\"SELECT sum(CASE status WHEN 'paid' THEN gross END) FROM pay\")", "«Paid»"),
    ],
    "other_case_missed": [
        ("pay.status.str.startswith('paid').sum()", "«Paid»"),
    ],
    "nothing_matched": [
        ("pay[pay.status == 'settled'].gross.sum()", "found no «settled» in `status`, which holds «paid»"),
        ("sql(\"SELECT count(*) FROM pay WHERE status IN ('settled')\")", "found no «settled»"),
    ],
    "nulls_fail_comparison": [
        ("sql(\"SELECT count(*) FROM pay WHERE team <> 'red'\")", "dropped 1 row whose `team` is null"),
    ],
    "spellings_grouped_apart": [
        ("pay.groupby('status').size()", "kept spellings of one `status` apart"),
    ],
    "values_made_null": [
        (
            "pd.to_numeric(typed.amount, errors='coerce').sum()",
            "made 1 value of `amount` null, such as «1,200.50»",
        ),
        ("typed.amount.pipe(pd.to_numeric, errors='coerce').fillna(0).sum()", "«1,200.50»"),
        ("pd.to_datetime(typed.day, errors='coerce').max()", "made 2 values of `day` null"),
        ("sql('SELECT sum(TRY_CAST(amount AS DOUBLE)) FROM typed')", "«1,200.50»"),
        ("typed[['amount']].apply(pd.to_numeric, errors='coerce').sum()", "«1,200.50»"),
    ],
    "amounts_truncated": [
        (
            "pay.gross.astype(int).sum()",
            "took 3 off the column's total: it cut 4 values of `gross` to whole numbers instead of rounding",
        ),
        ("(np.array([19.99, 5.5]) * 100).astype(int).sum()", "cut 1 value"),
    ],
    "figure_truncated": [
        ("int(pay.gross.head(1).sum())", "cut «100.6» to a whole number"),
    ],
    "left_join_undone": [
        (
            "sql('SELECT payee, count(id) FROM payees LEFT JOIN pay USING (payee) "
            "WHERE gross > 0 GROUP BY 1')",
            "undid the LEFT JOIN, and so dropped 1 group",
        ),
    ],
    "amounts_truncated_in_query": [
        ("sql('SELECT sum(floor(gross)) FROM pay')", "cut 4 values"),
    ],
    "compared_as_text": [
        ("typed[typed.amount > '50'].code.tolist()", "compared `amount` as text, though it holds numbers"),
    ],
    "extreme_of_text": [
        ("typed.day.max()", "compared `day` as text, though it holds dates"),
    ],
    "sorted_as_text": [
        ("typed.sort_values('day').head(1)", "in the order of text"),
    ],
    "day_cut_short": [
        ("pay[pay.paid_at <= '2024-03-31'].gross.sum()", "took «2024-03-31» to end at 00:00"),
        ("pay.paid_at.between('2024-03-01', pd.Timestamp(2024, 3, 31)).sum()", "later that day in 1 row"),
        (
            "sql(\"SELECT count(*) FROM pay WHERE paid_at BETWEEN '2024-03-01' AND '2024-03-31'\")",
            "later that day",
        ),
        ("pay.set_index('paid_at').loc[:pd.Timestamp('2024-03-31')].gross.sum()", "later that day"),
    ],
    "arithmetic_gave_null": [
        (
            "(pay.groupby('payee').gross.sum() - sites.groupby('payee').rent.sum()).sum()",
            "gave null in 2 rows",
        ),
        (
            "pay.assign(fee=pay.id.where(pay.id > 1)).eval('net = gross - fee').net.sum()",
            "gave null in 1 row",
        ),
    ],
    "not_in_meets_null": [
        (
            "sql('SELECT * FROM payees WHERE payee NOT IN (SELECT payee FROM typed)')",
            "lost 3 rows that it should keep",
        ),
    ],
    "incomplete_rows_dropped": [
        ("pay.dropna().gross.sum()", "dropped 1 row for a null in any column, such as `team`"),
    ],
    "other_amounts_dropped": [
        ("pay.drop_duplicates('payee').gross.sum()", "dropped 2 rows whose `gross` differs"),
    ],
    "parts_overlap": [
        ("pd.concat([pay.head(4), pay.tail(3)]).gross.sum()", "has 1 row twice"),
    ],
    "pivot_averages": [
        ("pay.pivot_table('gross', 'payee')", "has no aggfunc"),
    ],
    "wrote_to_a_copy": [
        ("pay[pay.gross < 0]['gross'] = 0\nanswer = pay.gross.sum()", "wrote to a copy"),
    ],
    "dict_kept_last": [
        ("dict(zip(sites.payee, sites.rent))", "kept only the last `rent` of 1 key"),
    ],
    "tested_no_rows": [
        ("check('All hold', (pay[pay.gross > 1e6].team == 'red').all())\nanswer = 1", "ran on no rows"),
        ("check('All hold', all(x > 0 for x in pay[pay.id > 9].gross))\nanswer = 1", "ran on no rows"),
    ],
    "update_gave_null": [
        ("pay['gross'] -= pay.id.where(pay.id > 1)\nanswer = pay.gross.sum()", "made `gross` null in 1 row"),
    ],
    "spellings_treated_differently": [
        ("pay[pay.status.apply(lambda s: s == 'paid')].gross.sum()", "treated spellings of one `status`"),
    ],
    "null_keys_paired": [("len(typed.merge(typed.tail(2), on='payee'))", "only because their keys are null")],
    "lookup_has_no_entry": [("pay.payee.map({'A': 1, 'B': 2, 'C': 3}).sum()", "having no entry for «D»")],
    "day_and_month_swapped": [("pd.to_datetime(typed.day, format='mixed').max()", "in 2 values of `day`")],
    "text_made_true": [("pd.Series(['no', 'yes'], name='paid').astype(bool).sum()", "«no»")],
    "too_few_digits": [("(pay.id * 100).astype('int8').sum()", "for 5 values of `id`")],
    "sign_stripped": [("pd.Series(['(1.50)', '2.00']).str.strip('()').astype(float).sum()", "«(1.50)»")],
    "sum_skipped_nulls": [("sql('SELECT sum(gross + nullif(id, 1)) FROM pay')", "skipped 1 row")],
    "labels_differ": [("payees.assign(x=payees.budget.set_axis(range(1, 5))).x.sum()", "left 1 row null")],
    "equal_amounts_dropped": [
        ("pd.Series([5.0, 5.0], name='amount').drop_duplicates().sum()", "dropped 1 row")
    ],
    "union_dropped_rows": [("sql('SELECT gross FROM pay UNION SELECT gross FROM pay')", "dropped 6 rows")],
    "distinct_sum_dropped_rows": [("sql('SELECT sum(DISTINCT sign(gross)) FROM pay')", "left 4 rows out")],
    "spellings_counted_apart": [("pay.status.nunique()", "«paid», «Paid»")],
    "spellings_compared_unequal": [("(typed.payee == payees.payee).sum()", "«a» and «A»")],
}
"""For each problem: programs that have it, each with some words of its sentence."""

SOUND = [
    "pay.merge(sites).gross.sum()\nanswer = pay.gross.sum()",
    "pay.merge(sites.drop_duplicates('payee')).gross.sum()",
    "pay.merge(sites).drop_duplicates('id').gross.sum()",
    "pay.merge(sites).query('site != \"south\"').gross.sum()",
    "pay.merge(sites).id.nunique()",
    "pay.merge(payees).gross.sum()",
    "len(pay.merge(payees))",
    "pay.merge(payees).eval('gross * rate').sum()",
    "m = pay.merge(payees)\nanswer = (m.gross * m.rate).sum()",
    "pay.merge(payees).groupby('payee').agg(spent=('gross', 'sum'), budget=('budget', 'first'))",
    "len(pay.merge(pay, on='payee').query('id_x < id_y'))",
    "sql('SELECT sum(gross * rate) FROM pay JOIN payees USING (payee)')",
    "sql('SELECT count(*) FROM pay a JOIN pay b ON a.payee = b.payee AND a.id < b.id')",
    "sql('SELECT payee, max(budget), sum(gross) FROM pay JOIN payees USING (payee) GROUP BY ALL')",
    "pay[~pay.payee.isin(sites.payee)]",
    "pay[pay.payee.isin(['A', 'X', 'Y', 'Z'])].gross.sum()",
    "len(typed.assign(payee=typed.payee.str.strip().str.upper()).merge(payees))",
    "len(typed.merge(payees, how='left'))",
    "pay.groupby('team', dropna=False).gross.sum().tolist()",
    "pay.fillna({'team': 'none'}).groupby('team').gross.sum()",
    "pay.dropna(subset='team').groupby('team').gross.sum()",
    "pay.groupby('team').gross.sum()['red']",
    "[pay.groupby('team').gross.sum(), pay[pay.team.isna()].gross.sum()]",
    "sql('SELECT team, sum(gross) FROM pay GROUP BY team')",
    "pay[pay.status.str.lower() == 'paid'].gross.sum()",
    "pay[(pay.status == 'paid') | (pay.status == 'Paid')].gross.sum()",
    "pay[(pay.status == 'paid') & (pay.payee == 'B')].gross.sum()",
    "sql(\"SELECT count(*) FROM pay WHERE status = 'paid' OR status = 'Paid'\")",
    "len(pay[pay.gross > 1e6])",
    "first = pay.head(2)\nanswer = len(first[first.status == 'void'])",
    "pd.to_numeric(typed.amount.str.replace(',', ''), errors='coerce').sum()",
    "n = pd.to_numeric(typed.amount, errors='coerce')\nanswer = n[typed.code == '3'].sum()",
    "typed[pd.to_numeric(typed.amount, errors='coerce').isna()]",
    "pay.gross.round().astype(int).sum()",
    "pd.to_datetime(typed.day, dayfirst=True).max()",
    "pay[(pay.paid_at >= '2024-03-01') & (pay.paid_at < '2024-04-01')].gross.sum()",
    "pay[pay.paid_at.dt.normalize() <= '2024-03-31'].gross.sum()",
    "pay.groupby('payee').gross.sum().sub(sites.groupby('payee').rent.sum(), fill_value=0).sum()",
    "sql('FROM payees WHERE payee NOT IN (SELECT upper(trim(payee)) FROM typed WHERE payee IS NOT NULL)')",
    "(pay.gross / pay.groupby('payee').gross.transform('sum')).sum()",
    "pay.sort_values('paid_at').drop_duplicates('payee', keep='last').gross.sum()",
    "pay.set_index('paid_at').gross.resample('MS').sum()",
    "pay.loc[pay.status == 'Paid', 'status'] = 'paid'\nanswer = pay[pay.status == 'paid'].gross.sum()",
    "pay.gross.groupby(np.where(pay.status == 'Paid', 'paid', pay.status)).sum()",
    "sql(\"SELECT CASE WHEN status = 'Paid' THEN 'paid' ELSE status END, count(*) FROM pay GROUP BY 1\")",
    "sum(pay[pay.status == s].gross.sum() for s in ['paid', 'Paid'])",
    "g = pay.groupby('status').gross.sum()\nanswer = [g.sum(), g.groupby(g.index.str.lower()).sum()]",
    "pay.merge(sites).groupby('payee').gross.sum()['C']",
    "m = pay.merge(payees)\nanswer = (m.gross - m.budget / 10).clip(lower=0).sum()",
    "m = pay.merge(payees)\nm = m[m.gross < m.budget]\nanswer = (m.budget - m.gross).sum()",
    "m = pay.merge(sites)\nanswer = (m.gross / m.groupby('id').id.transform('size')).sum()",
    "pay.merge(payees[['rate']], how='cross').groupby('rate').gross.sum()",
    "(pay.gross == pay.gross.astype(int)).sum()",
    "pay.groupby('team').gross.sum().to_dict()['red']",
    "[pay.gross.values[-1], pay.gross.sort_values().index[-1], source(pay.iloc[0]).line.tolist()]",
    "check('None is large', pay[pay.gross > 1e6].empty)\nanswer = 1",
    "check('None is settled', (pay.status == 'settled').sum() == 0)\nanswer = 1",
    "answer = {'wrong': pay.merge(sites).gross.sum(), 'right': pay.gross.sum()}['right']",
]

UNSEEN = [
    ("import polars as pl\nanswer = pl.from_pandas(pay)['gross'].sum()", "polars"),
    ("answer = 0\nfor row in pay.itertuples():\n    answer += row.gross", "a plain Python loop"),
    ("sum(row['gross'] for row in pay.to_dict('records'))", "a plain Python loop"),
    ("sum(pay.gross[i] for i in range(len(pay)))", "a plain Python loop"),
    ("import functools\n@functools.cache\ndef f():\n    return pay.gross.sum()\nanswer = f()", "f()"),
    (
        "pd.DataFrame(pay.merge(sites).to_dict('records')).gross.sum()",
        "a total over rows that were joined and then reshaped",
    ),
    ("import duckdb\nanswer = duckdb.sql('SELECT 1').fetchall()", "DuckDB outside sql()"),
    ("sql('SELECT sum(gross) FROM pay USING SAMPLE 100%')", "a random, recursive or pivoting query"),
]


def program(code):
    return f"{code}\nfinal(answer)" if "answer = " in code else f"final({code})"
