// product[i * width + j] = a[i] * b[j], with one work-item for each element.

kernel void outer_product(uint items, uint width, global const real *a, global const real *b,
                          global real *product) {
    uint item = get_global_id(0);
    if (item < items) product[item] = a[item / width] * b[item % width];
}
