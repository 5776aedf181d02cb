// SPDX-License-Identifier: MIT
/* The input as each setting's value, and as an entry of the environment */
#include <ctype.h>
#include <regex.h>
#include <unistd.h>

#include "fuzz.h"
#include "md/domain.h"

#define BLANKS "([ \t\r\n]|\xc2\xa0|\xe2\x80\xaf)*"

static const char *const names[] = { "XRMA_CACHE_BYTES", "XRMA_CACHE_REGIONS",
				     "XRMA_CACHE_ALIGNMENT", "XRMA_PIN_POLICY", "XRMA_LOG_LEVEL" };

/* A second reading of a size, by a regular expression and long multiplication */
static bool reference_size(char *text, uint64_t *value)
{
	enum {
		WORD = 3,
		WHOLE,
		FRACTION = 6,
		PREFIX = 9,
		GROUPS
	};
	static regex_t size;
	regmatch_t at[GROUPS];
	wide total = 0, carry = 0, unit = 1;

	if (!size.re_nsub)
		assert(!regcomp(&size,
				"^" BLANKS "((inf|infinity|unlimited)|([0-9]*)(\\.([0-9]*))?" BLANKS
				"(b|bytes|([kmgtpe])i?b?)?)" BLANKS "$",
				REG_EXTENDED | REG_ICASE));
	if (regexec(&size, text, GROUPS, at, 0))
		return false;
	if (at[WORD].rm_so >= 0) {
		*value = XRMA_UNLIMITED;
		return true;
	}
	if (at[PREFIX].rm_so >= 0)
		unit <<= 10 *
			 (1 + strcspn("kmgtpe", (char[]){ tolower(text[at[PREFIX].rm_so]), 0 }));
	if (at[FRACTION].rm_eo > at[FRACTION].rm_so ? unit == 1 :
						      at[WHOLE].rm_eo == at[WHOLE].rm_so)
		return false;
	for (int i = at[WHOLE].rm_so; i < at[WHOLE].rm_eo && total <= UINT64_MAX; i++)
		total = total * 10 + (text[i] - '0') * unit;
	for (int i = at[FRACTION].rm_eo - 1; i >= at[FRACTION].rm_so && i >= 0; i--)
		carry = (carry + (text[i] - '0') * unit) / 10;
	*value = total + carry;
	return total + carry <= UINT64_MAX;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *entries[] = { text, NULL };
	struct xrma_settings before, after, accepted;
	char **saved = environ;
	uint64_t expected;
	int error;

	environ = entries;
	error = xrma_settings_read(&before, sizeof(before));
	environ = saved;
	assert(!error || error == -EINVAL);
	before.log_level = XRMA_LOG_NONE;

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		after = before;
		error = xrma_settings_set(&after, names[i], text);
		assert(!error || (error == -EINVAL && !memcmp(&after, &before, sizeof(after))));
		assert(!settings_accept(&accepted, &after));
		if (i == 0)
			assert(reference_size(text, &expected) ?
				       !error && after.cache_bytes == expected :
				       error);
	}
	error = xrma_settings_set(&before, text, "1");
	assert(!error || error == -EINVAL || error == -ENOENT);
	free(text);
	return 0;
}
