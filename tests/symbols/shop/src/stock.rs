/// Its memory comes from std's code for growing a vector.
#[inline(never)]
pub fn fill(amounts: &[usize], item: usize) -> Vec<usize> {
    let mut shelf = Vec::new();
    while shelf.len() < amounts[item] {
        shelf.push(shelf.len());
    }
    shelf
}
