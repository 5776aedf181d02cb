// SPDX-License-Identifier: MIT
/* Settings: their defaults, their names in the environment, and what is valid. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "domain.h"
#include "quantity.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define PREFIX "XRMA_"

#define MIN_ALIGNMENT (4ULL << 10)
#define MAX_ALIGNMENT (1ULL << 40)

static const struct xrma_settings defaults = {
	.size = sizeof(defaults),
	.cache_regions = 4096,
	.cache_bytes = 256ULL << 30,
	.cache_alignment = 2ULL << 20,
	.pin_policy = XRMA_PIN_NO,
	.log_level = XRMA_LOG_WARN,
};

/* The words for one value of a setting. */
typedef const char *const synonyms[5];

static bool parse_choice(const char *text, const synonyms *words, size_t count, uint32_t *choice)
{
	for (uint32_t value = 0; value < count; value++) {
		for (size_t i = 0; i < COUNT(words[0]) && words[value][i]; i++) {
			if (is_word(text, words[value][i])) {
				*choice = value;
				return true;
			}
		}
	}
	return false;
}

static bool is_alignment(uint64_t value)
{
	return value >= MIN_ALIGNMENT && value <= MAX_ALIGNMENT && powerof2(value);
}

static bool set_cache_regions(struct xrma_settings *settings, const char *text)
{
	return parse_quantity(text, &settings->cache_regions);
}

static bool set_cache_bytes(struct xrma_settings *settings, const char *text)
{
	return parse_quantity(text, &settings->cache_bytes);
}

static bool set_cache_alignment(struct xrma_settings *settings, const char *text)
{
	uint64_t value;

	if (!parse_quantity(text, &value) || !is_alignment(value))
		return false;
	settings->cache_alignment = value;
	return true;
}

static bool set_pin_policy(struct xrma_settings *settings, const char *text)
{
	static const synonyms words[] = {
		[XRMA_PIN_TRY] = { "try" },
		[XRMA_PIN_YES] = { "yes", "y", "on", "true", "1" },
		[XRMA_PIN_NO] = { "no", "n", "off", "false", "0" },
	};

	return parse_choice(text, words, COUNT(words), &settings->pin_policy);
}

static bool set_log_level(struct xrma_settings *settings, const char *text)
{
	static const synonyms words[] = {
		[XRMA_LOG_NONE] = { "none", "off" },	 [XRMA_LOG_ERROR] = { "error" },
		[XRMA_LOG_WARN] = { "warn", "warning" }, [XRMA_LOG_INFO] = { "info" },
		[XRMA_LOG_DEBUG] = { "debug" },
	};

	return parse_choice(text, words, COUNT(words), &settings->log_level);
}

/* The log level is first, so that it governs the messages about the others. */
static const struct variable {
	const char *name;
	bool (*set)(struct xrma_settings *settings, const char *text);
	const char *expected;
} variables[] = {
	{ "XRMA_LOG_LEVEL", set_log_level, "none, error, warn, info or debug" },
	{ "XRMA_CACHE_REGIONS", set_cache_regions, "a count such as 1000 or inf" },
	{ "XRMA_CACHE_BYTES", set_cache_bytes, "a size such as 512M, 1.5 GiB or inf" },
	{ "XRMA_CACHE_ALIGNMENT", set_cache_alignment, "a power of two from 4K to 1T" },
	{ "XRMA_PIN_POLICY", set_pin_policy, "try, yes or no" },
};

static const struct variable *find_variable(const char *name)
{
	for (size_t i = 0; i < COUNT(variables); i++)
		if (!strcmp(name, variables[i].name))
			return &variables[i];
	return NULL;
}

static void report_unknown(const struct xrma_settings *settings, enum xrma_log_level level,
			   const char *name)
{
	log_line(settings, level, "%.100s is not a setting; xrma_settings_read(3) lists them",
		 name);
}

/* Module files say where xrma is installed. No setting takes a path, or is named like these. */
static bool is_for_other_tools(const char *name, const char *value)
{
	static const char *const starts[] = { "ROOT", "HOME", "DIR",	 "PREFIX", "PATH", "BIN",
					      "LIB",  "INC",  "VERSION", "CFLAGS", "TEST" };

	for (size_t i = 0; i < COUNT(starts); i++)
		if (!strncmp(name + strlen(PREFIX), starts[i], strlen(starts[i])))
			return true;
	return *value == '/';
}

/* Only a warning: the variable may be meant for a newer library. */
static void report_unknown_variables(const struct xrma_settings *settings)
{
	for (char **entry = environ; entry && *entry; entry++) {
		char name[128] = "";
		const char *equals;

		if (strncasecmp(*entry, PREFIX, strlen(PREFIX)) != 0)
			continue;
		equals = strchrnul(*entry, '=');
		memcpy(name, *entry, MIN((size_t)(equals - *entry), sizeof(name) - 1));
		if (!find_variable(name) && !is_for_other_tools(name, *equals ? equals + 1 : ""))
			report_unknown(settings, XRMA_LOG_WARN, name);
	}
}

static int set_variable(struct xrma_settings *settings, const struct variable *variable,
			const char *text)
{
	if (variable->set(settings, text))
		return 0;
	log_line(settings, XRMA_LOG_ERROR, "%s is '%.100s', but must be %s", variable->name, text,
		 variable->expected);
	return -EINVAL;
}

int xrma_settings_read(struct xrma_settings *settings, size_t size)
{
	struct xrma_settings found = defaults;
	int error = 0;

	if (!settings || size < sizeof(found))
		return -EINVAL;

	/* A set-user-id program must not be steered by its caller. */
	if (!getauxval(AT_SECURE)) {
		for (size_t i = 0; i < COUNT(variables); i++) {
			const char *text = getenv(variables[i].name);

			if (text && !is_word(text, "") && set_variable(&found, &variables[i], text))
				error = -EINVAL;
		}
		report_unknown_variables(&found);
	}
	found.size = size;
	copy_out(settings, size, &found, sizeof(found));
	return error;
}

int xrma_settings_set(struct xrma_settings *settings, const char *name, const char *value)
{
	const struct variable *variable;

	if (!settings || settings->size < sizeof(*settings) || !name || !value)
		return -EINVAL;
	variable = find_variable(name);
	if (variable)
		return set_variable(settings, variable, value);
	report_unknown(settings, XRMA_LOG_ERROR, name);
	return -ENOENT;
}

static int refuse_field(const struct xrma_settings *settings, const char *field, uint64_t value)
{
	log_line(settings, XRMA_LOG_ERROR, "xrma_settings.%s cannot be %" PRIu64 "; see %s", field,
		 value, "xrma_settings_read(3)");
	return -EINVAL;
}

int settings_accept(struct xrma_settings *to, const struct xrma_settings *from)
{
	if (from->size < sizeof(*from) || from->size > 4096)
		return refuse_field(&defaults, "size", from->size);
	for (size_t i = sizeof(*from); i < from->size; i++)
		if (((const char *)from)[i])
			return -E2BIG;
	if (from->log_level > XRMA_LOG_DEBUG)
		return refuse_field(from, "log_level", from->log_level);
	if (from->pin_policy > XRMA_PIN_NO)
		return refuse_field(from, "pin_policy", from->pin_policy);
	if (!is_alignment(from->cache_alignment))
		return refuse_field(from, "cache_alignment", from->cache_alignment);
	*to = *from;
	return 0;
}
