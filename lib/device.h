/* SPDX-License-Identifier: MIT */
#ifndef XRMA_LIB_DEVICE_H
#define XRMA_LIB_DEVICE_H

/* One ioctl on the process's descriptor. Returns 0 or a negative errno value. */
int xrma_ioctl(unsigned long request, void *argument);

#endif /* XRMA_LIB_DEVICE_H */
