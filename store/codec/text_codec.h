// Codes columns of text and blobs. docs/formats.md has the layouts. The encoders append to `out`; the decoders fail
// `in` if it is damaged.
#pragma once

#include <string>

#include "store/codec/bytes.h"
#include "store/codec/column_data.h"

namespace fleetprof {

// As lengths and packed bytes. See EncodeInts for `period`.
void EncodeBytes(const ColumnView& column, size_t period, std::string& out);
ColumnData DecodeBytes(ByteReader& in, size_t rows);

// As patterns and the numbers in them, since log lines come from few formats. False, with `out` as it was, unless the
// patterns repeat.
bool EncodePatterns(const ColumnView& column, std::string& out);
ColumnData DecodePatterns(ByteReader& in, size_t rows);

}  // namespace fleetprof
