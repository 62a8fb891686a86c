const kept = [];

function makeBuffers(count) {
  for (let i = 0; i < count; i++) kept.push(Buffer.alloc(100000, 1));
}

makeBuffers(400);
console.log(`/tmp/perf-${process.pid}.map`);
