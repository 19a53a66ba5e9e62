// Loads and stores of the cell's dtype, as floats, in CUDA, HIP and OpenCL.
#ifndef ELEMENT_H
#define ELEMENT_H

typedef FLEET_DTYPE Element;

#ifndef __OPENCL_VERSION__
__device__ inline float load(const Element* from, size_t i) { return float(from[i]); }
__device__ inline void store(Element* to, size_t i, float value) { to[i] = Element(value); }
#elif defined(FLEET_FLOAT16)
#define load(from, i) vload_half(i, from)
#define store(to, i, value) vstore_half(value, i, to)
#elif defined(FLEET_BFLOAT16)
// OpenCL has no such type, so it comes as the upper half of a float's bits.
#define load(from, i) as_float((uint)from[i] << 16)
#define store(to, i, value) to[i] = (as_uint(value) + 0x7FFF + (as_uint(value) >> 16 & 1)) >> 16
#else
#define load(from, i) from[i]
#define store(to, i, value) to[i] = value
#endif

#endif
