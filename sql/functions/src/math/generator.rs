//! Blackman and Vigna's xoroshiro128**, seeded and drawn from as in PostgreSQL, so that `setseed` starts the same series.

pub(super) struct Generator([u64; 2]);

impl Generator {
    /// The state is two steps of SplitMix64.
    pub fn seeded(seed: u64) -> Generator {
        Generator([1, 2].map(|step| {
            let value = seed.wrapping_add(0x9E37_79B9_7F4A_7C15_u64.wrapping_mul(step));
            let value = (value ^ value >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let value = (value ^ value >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
            value ^ value >> 31
        }))
    }

    fn bits(&mut self) -> u64 {
        let (first, both) = (self.0[0], self.0[0] ^ self.0[1]);
        self.0 = [first.rotate_left(24) ^ both ^ both << 16, both.rotate_left(37)];
        first.wrapping_mul(5).rotate_left(7).wrapping_mul(9)
    }

    /// From 0 up to, but not including, 1.
    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 12) as f64 / (1_u64 << 52) as f64
    }

    /// From 0 to `most`, both included.
    pub fn up_to(&mut self, most: u64) -> u64 {
        if most == 0 {
            return 0;
        }
        loop {
            let drawn = self.bits() >> most.leading_zeros();
            if drawn <= most {
                return drawn;
            }
        }
    }
}
