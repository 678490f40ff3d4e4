//! Mostly order statistics: storage timings have long tails, which means and sigmas misreport.

use statrs::distribution::{ContinuousCDF, StudentsT};

pub fn quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let position = fraction * values.len().checked_sub(1)? as f64;
    let (_, &mut below, larger) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    let above = larger.iter().copied().reduce(f64::min).unwrap_or(below);
    Some(below + (above - below) * position.fract())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Of a sample. None for fewer than two values.
pub fn variance(values: &[f64]) -> Option<f64> {
    let middle = mean(values.iter().copied()).filter(|_| values.len() > 1)?;
    Some(values.iter().map(|value| (value - middle).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
}

/// How many standard errors an estimate is off by, either way, with this chance.
pub fn errors_off(chance: f64, degrees_of_freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?.inverse_cdf(1.0 - chance / 2.0))
}

/// To a thousandth, which keeps a stored figure short.
pub fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

/// The median absolute deviation, as a share of the median.
pub fn spread(values: &[f64]) -> Option<f64> {
    let middle = median(values.iter().copied()).filter(|middle| *middle > 0.0)?;
    Some(median(values.iter().map(|value| (value - middle).abs()))? / middle)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wild_run_moves_neither_median_nor_spread() {
        let runs = [90.0, 100.0, 110.0, 100.0, 9000.0];
        assert_eq!(median(runs), Some(100.0));
        assert_eq!(spread(&runs), Some(0.1));
        assert_eq!(median([1.0, 2.0]), Some(1.5));
        assert_eq!(median([]), None);
    }
}
