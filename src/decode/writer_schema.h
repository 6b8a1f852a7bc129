#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/document.h"
#include "decode/change_event.h"
#include "decode/framing.h"
#include "decode/mask.h"
#include "decode/plan.h"
#include "decode/target.h"

namespace calve::decode {

// The columns that a plan fills.
struct Destination {
  std::span<const iceberg::Field> fields;
  const ColumnNotes& notes;
  const Options& options;
};

// A schema that records were written with. It has one record type, or several of which each record names one:
// a Protobuf file's messages, or the branches of an Avro union. Immutable.
class WriterSchema {
 public:
  // Chosen by a record that stands for null.
  static constexpr size_t null_type = -1;

  virtual ~WriterSchema() = default;

  [[nodiscard]] virtual size_t type_count() const { return 1; }
  // In full. It may be empty.
  [[nodiscard]] virtual std::string type_name(size_t type) const = 0;
  // Whether each type has versions of its own, rather than the schema as a whole.
  [[nodiscard]] virtual bool has_several_types() const { return false; }
  // Takes a record's choice off the front of its payload, or of the selector that a header has. Nothing if
  // there is no such type.
  virtual std::optional<size_t> select(std::string_view& /*payload*/, std::string_view /*selector*/) const {
    return 0;
  }

  [[nodiscard]] virtual SourceField describe(size_t type, const Options& options) const = 0;
  // `binding` is of that description. It and this schema must outlive the plan.
  [[nodiscard]] virtual std::unique_ptr<Plan> compile(size_t type, const Binding& binding,
                                                      const Destination& destination) const = 0;
  // For a type that is Debezium's envelope: a reader that finds its parts, and a plan for the rows among
  // them. `binding` is of the description's field `after`.
  [[nodiscard]] virtual std::unique_ptr<EventReader> read_events(size_t /*type*/) const {
    return read_json_events();
  }
  [[nodiscard]] virtual std::unique_ptr<Plan> compile_for_events(size_t type, const Binding& binding,
                                                                 const Destination& destination) const {
    return compile(type, binding, destination);
  }
  // Appends the payload to `out` with its fields masked, or says why it cannot be read.
  [[nodiscard]] virtual std::optional<RejectCode> mask(size_t /*type*/, std::string_view payload,
                                                       const MaskPlace& /*place*/, Masking& /*masking*/,
                                                       std::string& out) const {
    out += payload;
    return std::nullopt;
  }

  // Avro's, by which a single-object message names its schema.
  [[nodiscard]] virtual std::optional<uint64_t> single_object_fingerprint() const { return std::nullopt; }
};

using SchemaResult = Result<std::shared_ptr<const WriterSchema>>;

// A text that is no such schema is `invalid`. `framing` is that of its records.
SchemaResult parse_avro_schema(std::string_view text, std::span<const Document> references, Framing framing);
// Bare records are of the message named `bare_message`, with or without its package, or else of the first.
SchemaResult parse_protobuf_schema(std::string_view text, std::span<const Document> references,
                                   Framing framing, std::string_view bare_message = {});
SchemaResult parse_json_schema(std::string_view text, std::span<const Document> references);
// The `schema` of Kafka Connect's JSON envelope.
SchemaResult parse_connect_schema(std::string_view text);

// For records that are one `binary` or `string` value, with nothing around it.
std::shared_ptr<const WriterSchema> whole_value_schema(iceberg::TypeId type);

}  // namespace calve::decode
