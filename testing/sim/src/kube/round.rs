//! One round of all controllers. Each that has work does it with some delay.

use fastrand::Rng;

pub(super) struct Round<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) has_work: bool,
}

impl Round<'_> {
    pub(super) fn acts(&mut self, has_work: bool) -> bool {
        self.has_work |= has_work;
        has_work && self.rng.u8(..4) > 0
    }
}
