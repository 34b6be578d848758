//! The times at which a job is not to be rescaled.

use drey_api::config::ConfigValue;
use drey_api::{Schedule, Time};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A time is in the period if it matches each part that is given.
#[derive(Clone, Debug)]
pub(crate) struct Period {
    cron: Option<Schedule>,
    /// Seconds of the day, with both ends included.
    daily: Option<(i32, i32)>,
}

impl Period {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut period = Self { cron: None, daily: None };
        for part in text.split("&&").map(str::trim) {
            let is_second_of_its_kind = match daily(part) {
                Some(range) => period.daily.replace(range).is_some(),
                None => period.cron.replace(cron(part)?).is_some(),
            };
            if is_second_of_its_kind {
                return None;
            }
        }
        Some(period)
    }

    pub(crate) fn contains(&self, now: Time, zone: &TimeZone) -> bool {
        let second = now.whole_seconds();
        let fires = |cron: &Schedule| {
            cron.next_after(Time::from_millis(second.millis().saturating_sub(1000)), Some(zone)) == Some(second)
        };
        let Ok(local) = Timestamp::from_millisecond(now.millis()).map(|now| zone.to_datetime(now)) else {
            return false;
        };
        let of_day = i32::from(local.hour()) * 3600 + i32::from(local.minute()) * 60 + i32::from(local.second());
        self.daily.is_none_or(|(from, to)| (from..=to).contains(&of_day)) && self.cron.as_ref().is_none_or(fires)
    }
}

fn cron(text: &str) -> Option<Schedule> {
    Schedule::parse(text).ok().filter(|schedule| matches!(schedule, Schedule::Quartz { .. }))
}

fn daily(text: &str) -> Option<(i32, i32)> {
    let (from, to) = text.split_once('-')?;
    Some((second_of_day(from)?, second_of_day(to)?)).filter(|(from, to)| from < to)
}

/// Quartz reads hours and minutes, and then perhaps seconds and milliseconds.
fn second_of_day(text: &str) -> Option<i32> {
    let fields: Vec<i32> = text.trim().split(':').map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let is_valid = (2..=4).contains(&fields.len())
        && fields.iter().zip([24, 60, 60, 1000]).all(|(field, end)| (0..end).contains(field));
    is_valid.then(|| fields.iter().zip([3600, 60, 1]).map(|(field, seconds)| field * seconds).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contains(period: &str, time: &str, zone: &TimeZone) -> bool {
        Period::parse(period).unwrap().contains(time.parse().unwrap(), zone)
    }

    #[test]
    fn a_time_must_match_every_part() {
        // The 25th is a Friday.
        for (period, inside, outside) in [
            ("9:30:00-11:15:00", "2026-12-25T11:15:00Z", "2026-12-25T11:15:01Z"),
            ("9:30-11:15", "2026-12-25T09:30:00Z", "2026-12-25T09:29:59Z"),
            ("* * 14-16 * * ?", "2026-12-25T14:00:00.7Z", "2026-12-25T13:59:59.9Z"),
            ("9:30:00-10:45:00 && * * * ? * 2-6", "2026-12-25T10:00:00Z", "2026-12-26T10:00:00Z"),
        ] {
            assert!(contains(period, inside, &TimeZone::UTC) && !contains(period, outside, &TimeZone::UTC), "{period}");
        }
    }

    #[test]
    fn both_forms_follow_the_time_zone() {
        let east = TimeZone::fixed(jiff::tz::offset(2));
        assert!(contains("12:00-13:00 && * * 12 * * ?", "2026-12-25T10:30:00Z", &east));
    }

    #[test]
    fn what_quartz_refuses_is_refused() {
        for bad in ["", "5 min", "22:00-02:00", "9-11", "9:00-24:00", "1:00-2:00 && 3:00-4:00", "* * * * *"] {
            assert!(Period::parse(bad).is_none(), "{bad}");
        }
    }
}
