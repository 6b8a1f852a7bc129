kafka:
  main:
    brokers: ${BROKERS:-localhost:9092}

defaults:
  owner: shop-analytics
  mask_key: ${MASK_KEY}
  mask:
    email: hash
    ip: drop

tables:
  bronze.clicks:
    description: Every click as it was sent, but for what is masked
    topic: shop.clicks
    keep_raw: true

  silver.clicks:
    description: Clicks by people, with their country at the time
    topic: shop.clicks
    transform: |
      select r.time, r.customer_id, c.country, lower(r.page) as page
      from records as r
      left join silver.customers as c on c.id = r.customer_id
      where r.agent not like '%bot'
    partition_by: [day(time)]
    expect:
      - {column: time, required: true, on_failure: dead_letter}
      - {column: page, matches: "/.*"}

  silver.customers:
    topic: shop.public.customers
    mode: debezium
    mask: {ip: none}

  silver.orders:
    topic: shop.public.orders
    mode: debezium
    mask: {email: none, ip: none}
    transform: select id, customer_id, placed_at, status, total::decimal(9, 2) as total from records
    expect:
      - {column: status, in: [open, paid, refunded], on_failure: stop}
      - {column: total, min: 0, on_failure: dead_letter}

models:
  gold.hourly_revenue:
    description: Paid orders by hour and country. A refund corrects its hour
    sql: |
      select window_start as hour, c.country, count(*) as orders, sum(o.total) as revenue
      from tumble(silver.orders, placed_at, interval 1 hour) as o
      join silver.customers as c on c.id = o.customer_id
      where o.status = 'paid'
      group by all

  gold.visits:
    description: A visit ends after 30 minutes without a click
    sql: |
      select customer_id, window_start as began, max(time) as ended, count(*) as clicks
      from session(silver.clicks, time, interval 30 minutes, customer_id)
      group by all

  gold.top_countries:
    sql: select country, sum(revenue) as revenue from gold.hourly_revenue group by 1 order by 2 desc limit 3
