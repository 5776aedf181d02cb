// SPDX-License-Identifier: MIT
/* What the library says about its errors and about itself. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include <xrma.h>

static const char *const error_texts[] = {
	[0] = "Success",
	[ENODEV] = "The xrma module is not loaded: run 'sudo modprobe xrma', "
		   "and in a container pass " XRMA_DEVICE_PATH " through",
	[EPERM] = "No permission to open " XRMA_DEVICE_PATH ": install xrma's udev rule, "
		  "and in a container allow the device",
	[ENOTTY] = "The xrma module lacks this call: upgrade it",
	[E2BIG] = "The xrma module or library is older than this program: upgrade it",
	[EBADFD] = "This belongs to another process: after a fork, open it again",
	[EOPNOTSUPP] = "Unknown flag or kind, or one that the libfabric provider cannot honour: "
		       "see the call's manual page, or upgrade xrma",
	[EINVAL] = "Invalid argument, such as a zero or overflowing length or a misaligned address",
	[EFAULT] = "The caller's own memory is missing or unsuitable",
	[ENOENT] = "Not found: it has ended, never existed, or belongs to another process or node",
	[EIDRM] = "The segment is gone: its owner removed it or exited",
	[EACCES] = "The segment's mode or the permit does not allow this access",
	[ERANGE] = "The range is outside the segment or key",
	[ENXIO] = "The owner has no memory there that allows this access",
	[EEXIST] = "The address is taken",
	[ENOSPC] = "Too many segments, permits or pins: free some, or raise the module's limit",
	[EDQUOT] = "Too much pinned memory: raise 'ulimit -l' or the module's pin limits, "
		   "or pin less",
	[EAGAIN] = "No event is waiting",
	[ENOMEM] = "Out of memory, address space or mappings (see vm.max_map_count)",
	[EINTR] = "The caller was killed",
	[EBUSY] = "Still in use: deregister its memory and release its keys first",
	[EBADMSG] = "The packed key is truncated or malformed",
};

const char *xrma_strerror(int error)
{
	/* Either sign, so that libxpmem's errno can be passed too. */
	unsigned int code = error < 0 ? -(unsigned int)error : (unsigned int)error;

	if (code < sizeof(error_texts) / sizeof(error_texts[0]) && error_texts[code])
		return error_texts[code];
	return strerror(code > INT_MAX ? INT_MAX : (int)code);
}

const char *xrma_version(void)
{
	return XRMA_VERSION;
}
