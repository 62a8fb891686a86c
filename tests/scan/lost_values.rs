//! Loses a cycle of two `Rc`s and a forgotten vector, and keeps a cache in a static.
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Mutex;

struct Node {
    next: RefCell<Option<Rc<Node>>>,
}

static CACHE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// As `std::hint::black_box`, which Debian 12's compiler lacks.
fn black_box<T>(value: T) -> T {
    let value = std::mem::ManuallyDrop::new(value);
    unsafe { std::ptr::read_volatile(&*value) }
}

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
