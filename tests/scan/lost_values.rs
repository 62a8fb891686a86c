//! Loses a cycle of two `Rc`s and a forgotten vector, and keeps a cache in a static.
use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::Mutex;

struct Node {
    next: RefCell<Option<Rc<Node>>>,
}

static CACHE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

#[inline(never)]
fn make_cycle() {
    let first = Rc::new(Node { next: RefCell::new(None) });
    let second = Rc::new(Node { next: RefCell::new(Some(first.clone())) });
    *first.next.borrow_mut() = Some(black_box(second));
}

#[inline(never)]
fn forget_vector() {
    std::mem::forget(black_box(vec![1u8; 5000]));
}

fn main() {
    CACHE.lock().unwrap().push(vec![2; 100_000]);
    make_cycle();
    forget_vector();
}
