#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "decode/writer_schema.h"
#include "shape/declared.h"

namespace calve::shape {

enum class Format {
  automatic,
  json,             // With or without a schema, but not Avro or Protobuf.
  schemaless_json,  // Not even Kafka Connect's envelope is looked for.
  avro,
  protobuf,
  string,
  raw,  // A value is one binary column; a key stays in `_kafka`.
};

enum class Compatibility { lossless, backward, forward, full, frozen };

struct SchemaFile {
  std::string id;
  std::shared_ptr<const decode::WriterSchema> schema;
};

struct PartOptions {
  Format format = Format::automatic;
  // Oldest first. With any, records are taken to have no registry's framing.
  std::vector<SchemaFile> files;
};

// What a transform and expectations may call columns, in lower case.
struct SqlNames {
  std::set<std::string> mentioned;  // Any word or text in them.
  std::set<std::string> read;
};

// How records become columns.
struct Options {
  [[nodiscard]] const PartOptions& of(Part part) const { return part == Part::value ? value : key; }

  PartOptions value;
  PartOptions key;
  decode::Options decoding;
  std::vector<DeclaredColumn> declared;
  Compatibility compatibility = Compatibility::lossless;
  // Full names that the configuration uses, and that a rename must therefore leave alone.
  std::set<std::string> named_columns;
  SqlNames sql;
  // Each version is matched to the declared columns by itself, so that what a record gives never depends on
  // which others came first.
  bool has_no_history = false;
  // An update that has the row from before it gives that too, in case its key was another.
  bool gives_former_rows = false;
  std::shared_ptr<const decode::Mask> mask{};  // Null if nothing is masked.
};

// What holds for one part. Declarations are about the value alone.
struct Rules {
  Rules(const Options& options, Part part)
      : decoding(options.decoding),
        declared(part == Part::value ? options.declared : std::vector<DeclaredColumn>{}),
        compatibility(options.compatibility),
        named_columns(part == Part::value ? options.named_columns : std::set<std::string>{}) {
    if (part == Part::value) {
      sql = options.sql;
      return;
    }
    decoding.mode = decode::SchemaMode::inferred;
    decoding.has_change_events = false;
    decoding.vital_fields.clear();
  }
  [[nodiscard]] bool is_closed() const { return decoding.mode == decode::SchemaMode::declared; }

  decode::Options decoding;
  std::vector<DeclaredColumn> declared;
  Compatibility compatibility;
  std::set<std::string> named_columns;
  SqlNames sql;
};

}  // namespace calve::shape
