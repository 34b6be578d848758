//! The wall clock.

use drey_api::Time;

pub fn now() -> Time {
    Time::from_millis(jiff::Timestamp::now().as_millisecond())
}
