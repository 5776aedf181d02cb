/* SPDX-License-Identifier: MIT */
/* Writes JSON to stdout, one top-level object a line. `key` is NULL outside an object. */
#ifndef XRMA_TOOL_JSON_H
#define XRMA_TOOL_JSON_H

#include <stdbool.h>
#include <stdint.h>

void json_begin_object(const char *key);
void json_end_object(void);
void json_begin_array(const char *key);
void json_end_array(void);

void json_null(const char *key);
void json_bool(const char *key, bool value);
void json_integer(const char *key, uint64_t value);
/* 0, a process that the caller cannot see, gives null. */
void json_pid(const char *key, int32_t pid);
/* NaN gives null. */
void json_real(const char *key, double value);
/* NULL gives null. */
void json_string(const char *key, const char *value);
/* As a string, since many parsers round integers above 2^53. */
void json_address(const char *key, uint64_t value);

#endif /* XRMA_TOOL_JSON_H */
