SET TimeZone = 'America/New_York';
--> SET
SELECT timestamptz '2023-03-12 02:30', timestamptz '2023-11-05 01:30', timestamptz '2023-11-05 01:30 EDT';
--> timestamptz:timestamptz|timestamptz:timestamptz|timestamptz:timestamptz
--> 2023-03-12 03:30:00-04|2023-11-05 01:30:00-05|2023-11-05 01:30:00-04
SELECT timestamptz '20230704T101112.5+0530', timestamptz 'J2460000.25', timestamptz '2023.185 10:00 Asia/Tokyo';
--> timestamptz:timestamptz|timestamptz:timestamptz|timestamptz:timestamptz
--> 2023-07-04 00:41:12.5-04|2023-02-24 06:00:00-05|2023-07-03 21:00:00-04
SELECT timestamptz 'Tue Jul 04 10:11:12 2023 CEST', timestamptz '4 July 2023 10:11 PM GMT+3', timestamptz '7/4/23 3:00 MET DST';
--> timestamptz:timestamptz|timestamptz:timestamptz|timestamptz:timestamptz
--> 2023-07-04 04:11:12-04|2023-07-04 21:11:00-04|2023-07-03 21:00:00-04
SELECT timestamptz '2012-06-01 12:00 MSK', timestamptz '2016-06-01 12:00 MSK', timestamptz '1880-01-01 12:00 LMT';
--> timestamptz:timestamptz|timestamptz:timestamptz|timestamptz:timestamptz
--> 2012-06-01 04:00:00-04|2016-06-01 05:00:00-04|1880-01-01 12:00:00-04:56:02
SELECT timestamptz '2023-07-04 10:00 Nowhere/Land';
--> ERROR 22023: time zone "nowhere/land" not recognized
SELECT timestamptz '2023-07-04 25:00';
--> ERROR 22008: date/time field value out of range: "2023-07-04 25:00"
SELECT timestamptz '2023-07-04 10:00 +16';
--> ERROR 22009: time zone displacement out of range: "2023-07-04 10:00 +16"
SELECT timestamp '2023-07-04 23:59:60', timestamp '2023-07-04 24:00', timestamp(1) '2023-07-04 10:00:00.95';
--> timestamp:timestamp|timestamp:timestamp|timestamp:timestamp
--> 2023-07-05 00:00:00|2023-07-05 00:00:00|2023-07-04 10:00:01
SELECT timestamp 'today' = current_date, timestamp 'tomorrow 10:00' - timestamp 'yesterday allballs', 'now'::timestamptz = now();
--> ?column?:bool|?column?:interval|?column?:bool
--> t|2 days 10:00:00|t
SELECT current_timestamp(2) = now()::timestamptz(2), localtime(0) = localtime::time(0), current_time::time = localtime;
--> ?column?:bool|?column?:bool|?column?:bool
--> t|t|t
SELECT timestamptz '2023-03-11 12:00' + interval '1 day', timestamptz '2023-03-11 12:00' + interval '24 hours';
--> ?column?:timestamptz|?column?:timestamptz
--> 2023-03-12 12:00:00-04|2023-03-12 13:00:00-04
SELECT date_add(timestamptz '2023-10-28 12:00Z', '1 day', 'Europe/Berlin'), date_subtract(timestamptz '2023-10-30 12:00Z', '2 days');
--> date_add:timestamptz|date_subtract:timestamptz
--> 2023-10-29 09:00:00-04|2023-10-28 08:00:00-04
SELECT timestamp '2023-07-04 10:00' AT TIME ZONE 'Asia/Kolkata', timestamptz '2023-07-04 10:00Z' AT TIME ZONE INTERVAL '-03:30';
--> timezone:timestamptz|timezone:timestamp
--> 2023-07-04 00:30:00-04|2023-07-04 06:30:00
SELECT timestamptz '2023-07-04 10:00Z' AT LOCAL, timetz '10:00+02' AT TIME ZONE 'UTC+1', timestamp '2023-01-01' AT TIME ZONE 'pst';
--> timezone:timestamp|timezone:timetz|timezone:timestamptz
--> 2023-07-04 06:00:00|07:00:00-01|2023-01-01 03:00:00-05
SELECT date_trunc('day', timestamptz '2023-07-04 01:00Z', 'Australia/Sydney'), date_trunc('week', date '2023-01-01');
--> date_trunc:timestamptz|date_trunc:timestamptz
--> 2023-07-03 10:00:00-04|2022-12-26 00:00:00-05
SELECT date_bin('7 minutes', timestamp '2023-07-04 10:11:12', timestamp '2024-01-01'), age(timestamp '2023-03-01', timestamp '1999-12-31 12:00');
--> date_bin:timestamp|age:interval
--> 2023-07-04 10:11:00|23 years 2 mons 12:00:00
SELECT make_timestamptz(2023, 7, 4, 10, 11, 12.5, '+2'), make_timestamptz(2023, 7, 4, 10, 11, 12, 'Europe/Prague'), make_date(-44, 3, 15);
--> make_timestamptz:timestamptz|make_timestamptz:timestamptz|make_date:date
--> 2023-07-04 04:11:12.5-04|2023-07-04 04:11:12-04|0044-03-15 BC
SELECT make_interval(years => 1, days => -3, secs => 0.25), justify_interval('1 mon -1 hour'), interval '1 mon 1 day' * 1.5 / 7;
--> make_interval:interval|justify_interval:interval|?column?:interval
--> 1 year -3 days +00:00:00.25|29 days 23:00:00|6 days 15:25:42.832457
SELECT * FROM generate_series(timestamptz '2023-03-25 00:00Z', '2023-03-28 00:00Z', '1 day', 'Europe/Warsaw');
--> generate_series:timestamptz
--> 2023-03-24 20:00:00-04
--> 2023-03-25 20:00:00-04
--> 2023-03-26 19:00:00-04
--> 2023-03-27 19:00:00-04
SELECT (date '2023-01-01', date '2023-02-01') OVERLAPS (date '2023-01-31', interval '2 days');
--> overlaps:bool
--> t
SELECT date '2023-07-04' + time '10:00', date '2023-07-04' + timetz '10:00+09', time '01:00' - interval '2 hours';
--> ?column?:timestamp|?column?:timestamptz|?column?:time
--> 2023-07-04 10:00:00|2023-07-03 21:00:00-04|23:00:00
SELECT extract(julian FROM date '2023-07-04'), extract(timezone_hour FROM timestamptz '2023-07-04'), extract(epoch FROM interval '1 year 1 day');
--> extract:numeric|extract:numeric|extract:numeric
--> 2460130|-4|31644000.000000
SELECT extract(year FROM timestamp 'infinity'), extract(day FROM timestamp 'infinity'), timestamp 'infinity' - timestamp '2000-01-01';
--> extract:numeric|extract:numeric|?column?:interval
--> Infinity|NULL|infinity
SELECT interval '1' year, interval '1 2' day to hour, interval '1 2:03:04.567' day to second(1), interval '2:03' minute to second;
--> interval:interval|interval:interval|interval:interval|interval:interval
--> 1 year|1 day 02:00:00|1 day 02:03:04.6|00:02:03
SELECT interval 'P0001-02-03T04:05:06', interval 'P1.5W', interval '@ 1 decade 2 ms ago', interval '-1-2 +3 -4:05';
--> interval:interval|interval:interval|interval:interval|interval:interval
--> 1 year 2 mons 3 days 04:05:06|10 days 12:00:00|-10 years -00:00:00.002|-1 years -2 mons +3 days -04:05:00
SET DateStyle = 'SQL, DMY';
--> SET
SELECT date '04/07/2023', timestamptz '04/07/2023 10:00', timestamp '0044-03-15 12:00 BC';
--> date:date|timestamptz:timestamptz|timestamp:timestamp
--> 04/07/2023|04/07/2023 10:00:00 EDT|15/03/0044 12:00:00 BC
SET DateStyle = 'Postgres, MDY';
--> SET
SELECT date '07/04/2023', timestamptz '2023-07-04 10:00:00.25', timestamptz '1850-01-01 00:00Z';
--> date:date|timestamptz:timestamptz|timestamptz:timestamptz
--> 07-04-2023|Tue Jul 04 10:00:00.25 2023 EDT|Mon Dec 31 19:03:58 1849 LMT
SET DateStyle = German;
--> SET
SELECT date '04.07.2023', timestamptz '2023-07-04 10:00';
--> date:date|timestamptz:timestamptz
--> 04.07.2023|04.07.2023 10:00:00 EDT
SET DateStyle = 'ISO, YMD';
--> SET
SELECT date '23-07-04', date '99 Jan 08';
--> date:date|date:date
--> 2023-07-04|1999-01-08
RESET DateStyle;
--> RESET
SET IntervalStyle = sql_standard;
--> SET
SELECT interval '1-2', interval '-1 2:03:04', interval '1 year -3 days 4 s', interval '0';
--> interval:interval|interval:interval|interval:interval|interval:interval
--> 1-2|-1 2:03:04|+1-0 -3 +0:00:04|0
SET IntervalStyle = iso_8601;
--> SET
SELECT interval '1 year -3 days 4.5 s', interval '0';
--> interval:interval|interval:interval
--> P1Y-3DT4.5S|PT0S
SET IntervalStyle = postgres_verbose;
--> SET
SELECT interval '-1 year 3 days -4.5 s', interval '0';
--> interval:interval|interval:interval
--> @ 1 year -3 days 4.5 secs ago|@ 0
RESET IntervalStyle;
--> RESET
SET TIME ZONE -3.5;
--> SET
SHOW TimeZone;
--> TimeZone:text
--> <-03:30>+03:30
--> SHOW
SELECT timestamptz '2023-07-04 10:00Z', to_char(timestamptz '2023-07-04 10:00Z', 'TZ OF TZH:TZM');
--> timestamptz:timestamptz|to_char:text
--> 2023-07-04 06:30:00-03:30|-03:30 -03:30 -03:30
SET TIME ZONE INTERVAL '+05:45' HOUR TO MINUTE;
--> SET
SELECT timestamptz '2023-07-04 10:00Z';
--> timestamptz:timestamptz
--> 2023-07-04 15:45:00+05:45
SET TIME ZONE 'XST5XDT,M3.2.0,M11.1.0';
--> SET
SELECT timestamptz '2023-07-04 10:00Z', timestamptz '205000-07-04 10:00Z', to_char(timestamptz '2023-07-04', 'TZ');
--> timestamptz:timestamptz|timestamptz:timestamptz|to_char:text
--> 2023-07-04 06:00:00-04|205000-07-04 06:00:00-04|XDT
SET TIME ZONE 'Mars/Olympus';
--> ERROR 22023: invalid value for parameter "TimeZone": "Mars/Olympus"
SET TIME ZONE 'UTC';
--> SET
SELECT to_timestamp('2023 Jul 4th 3pm', 'YYYY Mon DDth HH12am'), to_timestamp('2023-27-2', 'IYYY-IW-ID'), to_date('20230704', 'YYYYMMDD');
--> to_timestamp:timestamptz|to_timestamp:timestamptz|to_date:date
--> 2023-07-04 15:00:00+00|2023-07-04 00:00:00+00|2023-07-04
SELECT to_timestamp('2023-07-04 10:00 -03:30', 'YYYY-MM-DD HH24:MI TZH:TZM'), to_timestamp('2023-07-04 10:00 EST', 'YYYY-MM-DD HH24:MI TZ');
--> to_timestamp:timestamptz|to_timestamp:timestamptz
--> 2023-07-04 13:30:00+00|2023-07-04 15:00:00+00
SELECT to_timestamp('2023   JUL', 'FXYYYY MON');
--> ERROR 22007: invalid value "" for "MON"
SELECT to_date('2023-02-30', 'YYYY-MM-DD');
--> ERROR 22008: date/time field value out of range: "2023-02-30"
SELECT to_date('2023-27-07', 'IYYY-IW-MM');
--> ERROR 22007: invalid combination of date conventions
SELECT to_char(timestamp '2023-07-04 15:04:05.678', 'FMDay, FMDDth "of" TMMonth Y,YYY A.D. HH:MI:SS.FF2 p.m.'), to_char(interval '50 hours', 'HH24 HH12');
--> to_char:text|to_char:text
--> Tuesday, 4th of July 2,023 A.D. 03:04:05.67 p.m.|50 02
SELECT to_timestamp(1e9), to_timestamp('infinity'::float8), to_json(timestamptz '2023-07-04 10:00:00.5+02');
--> to_timestamp:timestamptz|to_timestamp:timestamptz|to_json:json
--> 2001-09-09 01:46:40+00|infinity|"2023-07-04T08:00:00.5+00:00"
SELECT name, abbrev, utc_offset FROM pg_timezone_names WHERE name = 'Asia/Tokyo';
--> name:text|abbrev:text|utc_offset:interval
--> Asia/Tokyo|JST|09:00:00
SELECT utc_offset, is_dst FROM pg_timezone_abbrevs WHERE abbrev = 'CEST';
--> utc_offset:interval|is_dst:bool
--> 02:00:00|t
