//! How many consumers a queue should have: quick to grow, slow to shrink.

use std::ops::RangeInclusive;

const CALM_CHECKS_BEFORE_SHRINKING: u32 = 5;

pub struct Scaler {
    range: RangeInclusive<usize>,
    wanted: usize,
    calm_checks: u32,
}

impl Scaler {
    pub fn new(range: RangeInclusive<usize>) -> Self {
        Self { wanted: *range.start(), range, calm_checks: 0 }
    }

    pub fn wanted(&self) -> usize {
        self.wanted
    }

    pub fn observe(&mut self, waiting: u64, busy: u64) {
        let (waiting, busy) = (waiting as usize, busy as usize);
        self.calm_checks =
            if waiting == 0 && busy < self.wanted { self.calm_checks.saturating_add(1) } else { 0 };
        if self.calm_checks >= CALM_CHECKS_BEFORE_SHRINKING {
            self.wanted = (self.wanted / 2).max(busy);
        }
        self.wanted += waiting.min((self.wanted * 3).max(1));
        self.wanted = self.wanted.clamp(*self.range.start(), *self.range.end());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(scaler: &mut Scaler, loads: &[(u64, u64)]) -> Vec<usize> {
        let step = |&(waiting, busy): &(u64, u64)| {
            scaler.observe(waiting, busy);
            scaler.wanted()
        };
        loads.iter().map(step).collect()
    }

    #[test]
    fn it_grows_with_a_backlog_and_shrinks_after_a_calm() {
        let mut scaler = Scaler::new(0..=20);
        assert_eq!(follow(&mut scaler, &[(0, 0), (900, 0), (900, 1), (2, 4), (900, 6)]), [0, 1, 4, 6, 20]);
        assert_eq!(follow(&mut scaler, &[(0, 3); 8]), [20, 20, 20, 20, 10, 5, 3, 3]);
        assert_eq!(follow(&mut scaler, &[(0, 0); 6]), [3, 3, 3, 3, 1, 0]);
    }
}
