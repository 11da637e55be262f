//! A priority agent. It lifts one priority at a time, lowest first, and puts back by highest
//! priority, then earliest arrival, then earliest acceptance.

use std::cmp::Reverse;

use berth_sdk::priority_agent::{Displacement, PriorityAgent, Request, Reservation};
use berth_sdk::{sorted_places, Strategy};

berth_sdk::serve!(priority_agent, Mine);

#[derive(Default)]
struct Mine;

impl Strategy for Mine {}

impl PriorityAgent for Mine {
    fn displace(&self, request: &Request) -> Displacement {
        let priority = |place: usize| request.candidates[place].priority;
        let mut put_back = sorted_places(&request.candidates, |a, b| rank(a).cmp(&rank(b)));
        put_back.retain(|&place| priority(place) < request.request.priority);
        let levels = put_back.chunk_by(|&a, &b| priority(a) == priority(b));
        let lift = levels.rev().map(<[usize]>::to_vec).collect();
        Displacement { lift, put_back }
    }
}

fn rank(booking: &Reservation) -> impl Ord {
    (Reverse(booking.priority), booking.arrival, booking.accepted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_priority_is_lifted_first_and_put_back_last() {
        let booking = |priority| Reservation {
            priority,
            ..Reservation::default()
        };
        let answer = Mine.displace(&Request {
            request: booking(9),
            candidates: vec![booking(1), booking(5)],
            ..Request::default()
        });
        assert_eq!(answer.lift, [[0], [1]]);
        assert_eq!(answer.put_back, [1, 0]);
    }
}
