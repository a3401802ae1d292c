#version 450
// One invocation for 16 rows of 4 sums, since loads are most of the cost on a driver for the CPU. Rows are multiples of 4 long.
// `precise` rounds after every step, as Java does, where a driver would fuse a product and its sum.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Left { float left[]; };
layout(binding = 1) readonly buffer Right { vec4 right[]; };
layout(binding = 2) buffer Sums { vec4 sums[]; };
layout(push_constant) uniform Shape { uint rows; uint depth; uint quads; };

const uint ROWS = 16;

void main() {
  uint top = gl_GlobalInvocationID.x / quads * ROWS, quad = gl_GlobalInvocationID.x % quads;
  if (top >= rows) return;
  precise vec4 sum[ROWS];
  for (uint r = 0; r < ROWS; r++) sum[r] = sums[min(top + r, rows - 1) * quads + quad];
  for (uint k = 0; k < depth; k++) {
    vec4 terms = right[k * quads + quad];
    for (uint r = 0; r < ROWS; r++) sum[r] += left[min(top + r, rows - 1) * depth + k] * terms;
  }
  for (uint r = 0; r < ROWS; r++) {
    if (top + r < rows) sums[(top + r) * quads + quad] = sum[r];
  }
}
