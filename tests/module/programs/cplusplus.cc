// SPDX-License-Identifier: MIT
// Reads its own memory through each library, in strict C++.
#include <cstring>

#include <xpmem.h>
#include <xrma.h>

int main()
{
	static char text[] = "shared";
	uint64_t segment, permit;
	void *view;

	if (xrma_make(text, sizeof(text), 0600, 0, &segment) ||
	    xrma_get(segment, XRMA_GET_WRITE, &permit, nullptr) ||
	    xrma_attach(permit, 0, sizeof(text), 0, &view) || std::memcmp(view, text, sizeof(text)))
		return 1;

	xpmem_addr start = { xpmem_get(segment, XPMEM_RDONLY, XPMEM_PERMIT_MODE, nullptr), 0 };

	view = xpmem_attach(start, sizeof(text), nullptr);
	return view == reinterpret_cast<void *>(-1) || std::memcmp(view, text, sizeof(text));
}
