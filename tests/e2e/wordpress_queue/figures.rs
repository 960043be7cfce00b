//! The figures that fell short. The test fails only at its end, so that one slow run shows them all.

#[derive(Default)]
pub struct Figures {
    too_low: Vec<String>,
}

impl Figures {
    /// Prints a share, and notes it if it is under its floor.
    pub fn expect(&mut self, what: &str, count: usize, all: usize, floor_percent: usize) {
        let percent = count * 100 / all;
        let figure = format!("{what}: {count}/{all}, {percent}% (floor {floor_percent}%)");
        println!("{figure}\n");
        if percent < floor_percent {
            self.too_low.push(figure);
        }
    }

    pub fn assert_all_met(&self) {
        assert!(self.too_low.is_empty(), "{}", self.too_low.join("\n"));
    }
}
