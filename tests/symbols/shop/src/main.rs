//! Allocates in two files. Each function indexes a slice, and so refers to its own location.

mod stock;

#[inline(never)]
fn receipt(prices: &[usize], item: usize) -> Vec<u8> {
    vec![1; prices[item]]
}

fn main() {
    let prices: Vec<usize> = std::env::args()
        .skip(1)
        .map(|word| word.parse().unwrap())
        .collect();
    let shelf = stock::fill(&prices, prices.len() - 2);
    let paper = receipt(&prices, prices.len() - 1);
    println!("{:?} {:?}", shelf.last(), paper.last());
}
