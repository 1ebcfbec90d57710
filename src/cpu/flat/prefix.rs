//! How many words of the codes to test. A sum over some columns is a lower bound too.

/// It follows the share of pairs that pass, from leaf to leaf.
pub(super) struct Prefix {
    pub all: usize,
    length: f32,
    /// A length just above one that failed. It sinks slowly.
    floor: f32,
}

impl Prefix {
    /// At this share, one more word costs about what it saves.
    const SHARE: f32 = 0.0015;
    const GAIN: f32 = 0.03;
    const SINKING: f32 = 0.99;

    pub fn new(all: usize) -> Self {
        Self {
            all,
            length: all as f32,
            floor: 1.0,
        }
    }

    #[inline(always)]
    pub fn words(&self) -> usize {
        (self.length + 0.5) as usize
    }

    /// Learns from a test. Returns false if so many pairs passed that it should be made again.
    #[inline(always)]
    pub fn accepts(&mut self, passes: usize, pairs: usize) -> bool {
        let excess = (passes as f32 + 1.0) / (Self::SHARE * pairs as f32 + 1.0);
        let all = self.all as f32;
        if excess > 10.0 && self.words() < self.all {
            self.floor = all.min(self.length * 1.1 + 1.0);
            self.length = all;
            return false;
        }
        self.floor = (self.floor * Self::SINKING).max(1.0);
        let change = Self::GAIN * (excess - 1.0).min(3.0);
        self.length = (self.length * (1.0 + change)).clamp(self.floor, all);
        true
    }
}
