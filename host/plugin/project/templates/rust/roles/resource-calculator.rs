//! A resource calculator by which a workload can use all that it asks for.

use berth_sdk::resource_calculator::{Pool, Query, ResourceCalculator};
use berth_sdk::Strategy;

berth_sdk::serve!(resource_calculator, Mine);

#[derive(Default)]
struct Mine;

impl Strategy for Mine {}

impl ResourceCalculator for Mine {
    fn real_size(&self, _pool: &Pool, query: &Query) -> Vec<i64> {
        query.size.to_vec()
    }

    fn advertised_size(&self, _pool: &Pool, query: &Query) -> Vec<i64> {
        query.size.to_vec()
    }

    fn lowest_real_size(&self, _pool: &Pool, query: &Query) -> Vec<i64> {
        query.size.to_vec()
    }

    fn request(&self, _pool: &Pool, query: &Query) -> Vec<i64> {
        query.size.to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_yields_the_size_that_it_was_made_for() {
        let pool = Pool::default();
        let wanted = Query {
            size: &[2_000, 8_000_000_000_000, 0],
            ..Query::default()
        };
        let size = &Mine.request(&pool, &wanted);
        assert_eq!(
            Mine.lowest_real_size(&pool, &Query { size, ..wanted }),
            wanted.size
        );
    }
}
