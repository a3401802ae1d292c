#version 450
// One invocation for each stamp: the first word, each word at a multiple of 4 KiB in the block, and the last word.
// It writes the stamps, or checks them and keeps the lowest offset of one that differs.
layout(local_size_x = 128) in;
layout(binding = 0) buffer Words { uint words[]; };
layout(binding = 1) buffer Answer { uint changed; };
layout(push_constant) uniform Task { uint wordsIntoPage; uint seed; bool checks; };

void main() {
  uint stamp = gl_GlobalInvocationID.x, last = uint(words.length()) - 1;
  uint index = stamp == 0 ? 0 : stamp * 1024 - wordsIntoPage;
  if (index > last + 1024) return;
  index = min(index, last);
  uint value = (seed * 0x9E3779B9u + index) * 0x85EBCA6Bu;
  if (!checks) atomicExchange(words[index], value);
  else if (words[index] != value) atomicMin(changed, index * 4);
}
