// Owners of DuckDB's objects.
#pragma once

#include <duckdb.h>

#include <memory>
#include <type_traits>

namespace fleetprof::duck {

template <typename Handle, void (*kDestroy)(Handle*)>
struct Destroy {
  void operator()(Handle handle) const { kDestroy(&handle); }
};
template <typename Handle, void (*kDestroy)(Handle*)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, kDestroy>>;

using OwnedType = Owned<duckdb_logical_type, duckdb_destroy_logical_type>;
using OwnedValue = Owned<duckdb_value, duckdb_destroy_value>;
using OwnedChunk = Owned<duckdb_data_chunk, duckdb_destroy_data_chunk>;
using OwnedStatement = Owned<duckdb_prepared_statement, duckdb_destroy_prepare>;
using OwnedFunction = Owned<duckdb_table_function, duckdb_destroy_table_function>;

inline void DestroySelection(duckdb_selection_vector* selection) { duckdb_destroy_selection_vector(*selection); }
using OwnedSelection = Owned<duckdb_selection_vector, DestroySelection>;

template <typename Element>
Element* DataOf(duckdb_vector vector) {
  return static_cast<Element*>(duckdb_vector_get_data(vector));
}

}  // namespace fleetprof::duck
