// SPDX-License-Identifier: MIT
/* No strtod() or <ctype.h>: the application's locale must not change a setting. */
#include <string.h>

#include <xrma/md.h>

#include "quantity.h"

#define BLANKS " \t\r\n"
/* In UTF-8. They come with a size that is pasted from a web page, and look like a space. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"
#define DIGITS "0123456789"

static int lower(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static const char *skip_blanks(const char *text)
{
	for (;;) {
		text += strspn(text, BLANKS);
		if (starts_with(text, NO_BREAK_SPACE))
			text += strlen(NO_BREAK_SPACE);
		else if (starts_with(text, NARROW_NO_BREAK_SPACE))
			text += strlen(NARROW_NO_BREAK_SPACE);
		else
			return text;
	}
}

bool is_word(const char *text, const char *word)
{
	for (text = skip_blanks(text); *word; text++, word++)
		if (lower(*text) != lower(*word))
			return false;
	return !*skip_blanks(text);
}

/* The unit as a power of two, or -1. */
static int parse_unit(const char *text)
{
	static const char prefixes[] = "kmgtpe";
	const char *prefix;

	text = skip_blanks(text);
	if (!*text || is_word(text, "b") || is_word(text, "bytes"))
		return 0;
	prefix = strchr(prefixes, lower(*text++));
	if (!prefix || (*text != *skip_blanks(text) && *skip_blanks(text)))
		return -1;
	if (is_word(text, "") || is_word(text, "b") || is_word(text, "i") || is_word(text, "ib"))
		return 10 * (int)(prefix - prefixes + 1);
	return -1;
}

/* 0.DIGITS units, rounded down. It cannot overflow, since a unit is at most 2^60. */
static uint64_t scale_fraction(const char *digits, size_t count, int shift)
{
	uint64_t scaled = 0;

	while (count--)
		scaled = (((uint64_t)(digits[count] - '0') << shift) + scaled) / 10;
	return scaled;
}

bool parse_quantity(const char *text, uint64_t *value)
{
	size_t digits, decimals = 0;
	uint64_t whole = 0;
	int shift;

	if (is_word(text, "inf") || is_word(text, "infinity") || is_word(text, "unlimited")) {
		*value = XRMA_UNLIMITED;
		return true;
	}

	text = skip_blanks(text);
	digits = strspn(text, DIGITS);
	for (size_t i = 0; i < digits; i++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, *text++ - '0', &whole))
			return false;
	if (*text == '.')
		decimals = strspn(++text, DIGITS);

	shift = parse_unit(text + decimals);
	if (shift < 0 || digits + decimals == 0 || (decimals && !shift) ||
	    whole > UINT64_MAX >> shift)
		return false;
	*value = (whole << shift) + scale_fraction(text, decimals, shift);
	return true;
}
