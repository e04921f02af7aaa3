#pragma once

#include "bindings.h"
#include "headrace/column/batch.h"
#include "headrace/column/c_interface.h"

// The Arrow PyCapsule interface, through which Python libraries hand each other the C interface's structs.
namespace headrace::bindings {

nb::object schema_capsule(const Schema& schema);
nb::object array_capsule(const Batch& batch);
nb::object stream_capsule(const Batch& batch);

nb::object to_pyarrow(const Field& field, const Array& array);

/// The C interface passes a schema as a struct of its columns.
Schema to_schema(Field root);

struct ImportedArray {
  Field field;
  Array array;
};

// These call the object's `__arrow_c_schema__`, `__arrow_c_array__` and `__arrow_c_stream__`.
Field import_field_from(nb::handle exporter);
Schema import_schema_from(nb::handle exporter);
ImportedArray import_array_from(nb::handle exporter);
ImportedStream import_stream_from(nb::handle exporter);

}  // namespace headrace::bindings
