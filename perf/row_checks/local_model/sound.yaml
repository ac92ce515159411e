- name: generated-1
  table: ledger.csv
  steps:
  - |
    total_amount = table["amount"].sum()
    final(total_amount)
- name: generated-2
  table: ledger.csv
  steps:
  - |
    total_amount_Atlas = table.loc[table["project"] == "Atlas", "amount"].sum()
    final(total_amount_Atlas)
- name: generated-3
  table: ledger.csv
  steps:
  - |
    # Filter the table for payments over 5000
    high_value_payments = table[table['amount'] > 5000]

    # Count the number of such payments
    num_high_value_payments = len(high_value_payments)

    # Print the result
    final(num_high_value_payments)
- name: generated-4
  table: ledger.csv
  steps:
  - |
    # Filter the table for payments to project Atlas and vendor V-03
    atlas_v03_payments = table[(table['project'] == 'Atlas') & (table['vendor'] == 'V-03')]

    # Count the number of such payments
    num_payments = len(atlas_v03_payments)

    # Print the result
    final(num_payments)
- name: generated-5
  table: ledger.csv
  steps:
  - |
    largest_payment_id = table.loc[table["amount"].idxmax()]
    final(largest_payment_id)
  - |
    largest_payment_id = table.loc[table["amount"].idxmax()]
    final(str(largest_payment_id["id"]))
- name: generated-6
  table: ledger.csv
  steps:
  - |
    most_paid_vendor = table.groupby('vendor')['amount'].sum().sort_values(ascending=False).index[0]
    answer = most_paid_vendor
    final(answer)
- name: generated-8
  table: ledger.csv
  steps:
  - |
    different_dates = table["date"].nunique()
    final(different_dates)
- name: dabench-9
  table: GODREJIND.csv
  steps:
  - |
    close_prices = table["Close Price"]
    mean_close_price = close_prices.mean()
    final(mean_close_price)
- name: dabench-14
  table: GODREJIND.csv
  steps:
  - |
    import pandas as pd

    # Calculate the Price Range
    table['Price Range'] = table['High Price'] - table['Low Price']

    # Compute the mean, median, and standard deviation of the Price Range
    price_range_mean = table['Price Range'].mean(numeric_only=True)
    price_range_median = table['Price Range'].median(numeric_only=True)
    price_range_std_dev = table['Price Range'].std(numeric_only=True)

    # Finalize the result
    final({
        "price_range_mean": round(price_range_mean, 2),
        "price_range_std_dev": round(price_range_std_dev, 2),
        "price_range_median": round(price_range_median, 2)
    })
- name: dabench-24
  table: insurance.csv
  steps:
  - |
    mean_age = table['age'].dropna().mean()
    final(mean_age)
- name: dabench-27
  table: insurance.csv
  steps:
  - |
    import pandas as pd
    import numpy as np

    # Apply the Z-score method for outlier detection using the 1.5xIQR rule
    Q1 = table['charges'].quantile(0.25)
    Q3 = table['charges'].quantile(0.75)
    IQR = Q3 - Q1

    lower_bound = Q1 - 1.5 * IQR
    upper_bound = Q3 + 1.5 * IQR

    outliers = table[(table['charges'] < lower_bound) | (table['charges'] > upper_bound)]

    # Calculate the required statistics for outliers
    median_charges_outliers = outliers['charges'].median()
    mean_charges_outliers = outliers['charges'].mean()
    total_outliers = len(outliers)

    # Prepare the result for final()
    result = {
        "median_charges_outliers": median_charges_outliers,
        "mean_charges_outliers": mean_charges_outliers,
        "total_outliers": total_outliers
    }

    final(**result)
  - |
    import pandas as pd
    import numpy as np

    # Apply the Z-score method for outlier detection using the 1.5xIQR rule
    Q1 = table['charges'].quantile(0.25)
    Q3 = table['charges'].quantile(0.75)
    IQR = Q3 - Q1

    lower_bound = Q1 - 1.5 * IQR
    upper_bound = Q3 + 1.5 * IQR

    outliers = table[(table['charges'] < lower_bound) | (table['charges'] > upper_bound)]

    # Calculate the required statistics for outliers
    median_charges_outliers = outliers['charges'].median()
    mean_charges_outliers = outliers['charges'].mean()
    total_outliers = len(outliers)

    # Prepare the result for final()
    result = {
        "median_charges_outliers": median_charges_outliers,
        "mean_charges_outliers": mean_charges_outliers,
        "total_outliers": total_outliers
    }

    final(result)
- name: dabench-71
  table: microsoft.csv
  steps:
  - |
    import pandas as pd

    # Calculate mean and standard deviation of 'Volume' column
    mean_volume = round(table["Volume"].mean(), 2)
    std_dev_volume = round(table["Volume"].std(), 2)

    # Create a dictionary with the results
    result = {"mean_volume": mean_volume, "std_dev_volume": std_dev_volume}

    # Print the result
    final(result)
- name: dabench-114
  table: 2015.csv
  steps:
  - |
    highest_happiness_score = table["Happiness Score"].max()
    countries_with_highest_score = table[table["Happiness Score"] == highest_happiness_score]["Country"].tolist()
    answer = ", ".join(countries_with_highest_score)
    final(answer)
- name: dabench-234
  table: city_departments_in_current_budget.csv
  steps:
  - |
    # Calculate the duration of each department's budget year in days
    table['budget_year_duration'] = (table['budget_year_end'] - table['budget_year_start']).dt.days

    # Calculate the mean duration of a budget year for all departments
    average_duration = table['budget_year_duration'].mean()

    final(average_duration)
- name: dabench-372
  table: 2014_q4.csv
  steps:
  - |
    mean_trips = table["Trips over the past 24-hours (midnight to 11:59pm)"].mean()
    median_trips = table["Trips over the past 24-hours (midnight to 11:59pm)"].median()

    final(round(mean_trips, 2), round(median_trips, 2))
  - |
    mean_trips = table["Trips over the past 24-hours (midnight to 11:59pm)"].mean()
    median_trips = table["Trips over the past 24-hours (midnight to 11:59pm)"].median()

    result = {"mean_trips": round(mean_trips, 2), "median_trips": round(median_trips, 2)}
    final(result)
  - |
    mean_trips = table["Trips over the past 24-hours (midnight to 11:59pm)"].mean()
    median_trips = table["Trips over the past 24-hours (midnight to 11:59pm)"].median()

    result = {"mean_trips": round(mean_trips, 2), "median_trips": round(median_trips, 2)}
    final(result["mean_trips"], uncertain="result is a dictionary, providing both mean and median")
- name: dabench-421
  table: bitconnect_price.csv
  steps:
  - |
    # Convert 'Volume' column to numeric data type
    table['Volume'] = pd.to_numeric(table['Volume'], errors='coerce')

    # Calculate mean and median trading volumes
    mean_volume = table['Volume'].mean()
    median_volume = table['Volume'].median()

    final(mean_volume, uncertain="The mean and median trading volumes are calculated after converting the 'Volume' column to numeric.")
- name: dabench-425
  table: cost_data_with_errors.csv
  steps:
  - |
    missing_values_in_max_sust_wind = table["max_sust_wind"].isna().sum()
    final(missing_values_in_max_sust_wind)
- name: dabench-427
  table: cost_data_with_errors.csv
  steps:
  - |
    null_count = table["min_p"].isnull().sum()
    final(null_count)
- name: dabench-506
  table: hotel_data.csv
  steps:
  - |
    average_reviews_per_hotel = table["review_count"].mean()
    final(average_reviews_per_hotel)
- name: dabench-507
  table: hotel_data.csv
  steps:
  - |
    # Filter the DataFrame for hotels with a star rating of exactly 5
    five_star_hotels = table[table["star_rating"] == 5]

    # Count the number of such hotels
    count_of_five_star_hotels = len(five_star_hotels)

    # Print the result
    final(count_of_five_star_hotels)
- name: dabench-578
  table: e5_aapl.csv
  steps:
  - |
    average_volume = table["Volume"].mean()
    final(average_volume)
