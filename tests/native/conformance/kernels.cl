kernel void axpy(global const FLEET_DTYPE* x, global const FLEET_DTYPE* y, global FLEET_DTYPE* out, int n, float alpha) {
  const int i = get_global_id(0);
  if (i < n) out[i] = alpha * x[i] + y[i];
}

kernel void mixed(char a, long b, short c, float d, global long* out) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d;
}

kernel void coordinates(global int* out) {
  const size_t i = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
  out[i] = get_group_id(0) + 10 * get_group_id(1) + 100 * get_group_id(2);
}

kernel void reverse(global const float* x, global float* out, local float* row) {
  row[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = row[get_local_size(0) - 1 - get_local_id(0)];
}

kernel void accumulate(global float* x, global float* total) {
  total[get_global_id(0)] += x[get_global_id(0)] *= 2;
}

kernel void stray(global float* out) { out[1L << 44] = 0; }

kernel void endless(global volatile float* out) {
  while (out[0] != 1) out[1] = 0;
}
