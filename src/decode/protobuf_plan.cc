#include "decode/protobuf_plan.h"

#include <chrono>

#include "decode/rows.h"
#include "protobuf/json.h"

namespace calve::decode {
namespace {

using iceberg::Int128;
using protobuf::Field;
using protobuf::Item;
using protobuf::Kind;
using protobuf::OrderedFields;
using protobuf::WellKnown;
using protobuf::Wire;

constexpr int64_t nanos_a_second = 1'000'000'000;

// Reads one field of a message into its column. A remainder is a second step for the same field.
struct Step {
  const Field* field = nullptr;
  size_t index = 0;  // Of the field in its message.
  const Target* target = nullptr;
  const Target* item_target = nullptr;  // That of the elements or the map's values, or else the same.
  std::vector<Step> children;           // For the fields of the item.
  uint64_t tag = 0;
};

std::vector<Step> compile_members(std::span<const Field> fields, const Target& target);

Step compile(const Field& field, size_t index, const Target& target) {
  const bool has_items = field.is_repeated && !target.children.empty();
  Step step{&field, index, &target, has_items ? &target.children.back() : &target};
  step.tag = OrderedFields::tag_of(field.number, wire_type_of(field.kind));
  const Field& item = field.is_map() ? field.message->fields[1] : field;
  if (step.item_target->has_column() && step.item_target->as.type == iceberg::TypeId::structure) {
    step.children = compile_members(item.message->fields, *step.item_target);
  }
  return step;
}

std::vector<Step> compile_members(std::span<const Field> fields, const Target& target) {
  std::vector<Step> steps;
  size_t next = 0;
  for (const Target& member : target.children) {
    if (member.source->use == SourceField::Use::value) {
      steps.push_back(compile(fields[next], next, member));
      ++next;
    } else if (member.source->is_remainder() && member.has_column()) {
      steps.push_back(compile(fields[next - 1], next - 1, member));
    }
  }
  return steps;
}

// Whether the fields of the step's item can be read as they come, each straight into one column.
bool needs_no_index(const Step& step) {
  int32_t last_number = 0;
  return std::ranges::all_of(step.children, [&](const Step& member) {
    const Field& field = *member.field;
    return field.number > std::exchange(last_number, field.number) && member.target->has_column() &&
           !member.item_target->as.is_json() && !field.is_map() && field.kind != Kind::group &&
           field.oneof < 64 && needs_no_index(member);
  });
}

struct Moment {
  int64_t seconds;
  int64_t nanos;
  friend std::string format_as(Moment moment) {
    return fmt::format("{} s and {} ns", moment.seconds, moment.nanos);
  }
};

bool set_moment(const ValueType& as, Column& column, int64_t row, Moment moment) {
  return moment.nanos >= 0 && moment.nanos < nanos_a_second &&
         set_time(as, column, row, moment.seconds, moment.nanos);
}

bool set_duration(const ValueType& as, Column& column, int64_t row, Moment span) {
  return set_decimal(as, column, row, Int128{span.seconds} * nanos_a_second + span.nanos, 9);
}

bool set_unsigned(const ValueType& as, Column& column, int64_t row, uint64_t number) {
  return set_decimal(as, column, row, Int128{number}, 0);
}

struct Day {
  int64_t year;
  int64_t month;
  int64_t day;
  friend std::string format_as(Day date) {
    return fmt::format("{}-{:02}-{:02}", date.year, date.month, date.day);
  }
};

bool set_day(const ValueType& as, Column& column, int64_t row, Day day) {
  if (day.year < 1 || day.year > 9999 || day.month < 1 || day.month > 12 || day.day < 1 || day.day > 31)
    return false;
  const auto date =
      std::chrono::year(static_cast<int>(day.year)) / static_cast<int>(day.month) / static_cast<int>(day.day);
  return date.ok() && set_integer(as, column, row, std::chrono::sys_days(date).time_since_epoch().count());
}

class ProtobufReader final : public RecordReader {
 public:
  ProtobufReader(std::span<const Step> roots, const Binding& binding, Rows& rows)
      : roots_(roots),
        binding_(binding),
        rows_(rows),
        wire_(rows.options().record_cells_max(), rows.options().drops_unknown_fields),
        expects_order_(!binding.is_wrapped && needs_no_index(roots[0])) {}

  bool read(std::string_view payload) override {
    // Only the index can say what is wrong with a record. One that needs it seldom comes alone.
    if (expects_order_) {
      wire_.begin_record();
      if (read_in_order(roots_[0], payload, rows_.root(), rows_.count()) && wire_.ok()) return true;
      rows_.take_back(0);
      expects_order_ = false;
    }
    wire_.begin_record();
    const bool is_stored = binding_.is_wrapped ? read_wrapped(Item(payload))
                                               : read_message(roots_[0], *roots_[0].field, Item(payload),
                                                              rows_.root(), rows_.count());
    // Once the bytes have gone wrong, what was read from them means nothing.
    switch (wire_.problem()) {
      case Wire::Problem::none: return is_stored;
      case Wire::Problem::unknown_field: return rows_.refuse(RejectCode::unknown_field, wire_.reason());
      case Wire::Problem::too_deep: return rows_.refuse(RejectCode::too_deep, wire_.reason());
      case Wire::Problem::too_large: return rows_.refuse(RejectCode::too_large, wire_.reason());
      default: return rows_.refuse(RejectCode::malformed_protobuf, wire_.reason());
    }
  }

 private:
  bool read_in_order(const Step& step, std::string_view bytes, Column& column, int64_t row) {
    OrderedFields fields(bytes);
    uint64_t oneofs_taken = 0;
    column.set_struct(row);
    for (const Step& member : step.children) {
      const Field& field = *member.field;
      Column& into = column.child(member.target->column);
      if (Item item; field.is_repeated) {
        if (!read_list_in_order(member, fields, into, row)) return false;
      } else if (fields.take(member.tag, item) || !field.has_presence) {
        const uint64_t oneof = field.oneof < 0 ? 0 : uint64_t{1} << field.oneof;
        if ((oneofs_taken & oneof) != 0 || !read_item_in_order(member, item, into, row)) return false;
        oneofs_taken |= oneof;
      } else if (field.is_required) {
        return false;
      }
    }
    return fields.is_all_taken() && rows_.close_struct(*step.item_target, column, row);
  }

  [[gnu::always_inline]] bool read_list_in_order(const Step& step, OrderedFields& fields, Column& column,
                                                 int64_t row) {
    int64_t end = column.next_element();
    const auto add = [&](Item element) {
      return rows_.spend(step.item_target->cells) &&
             read_item_in_order(step, element, column.child(0), end++);
    };
    Item item;
    while (fields.take(step.tag, item)) {
      if (!add(std::exchange(item, {}))) return false;
    }
    if (fields.take(OrderedFields::tag_of(step.field->number, protobuf::delimited), item)) {
      for (std::string_view packed = item.bytes(); !packed.empty();) {
        if (Item element; !take_plain(packed, step.tag % 8, element) || !add(element)) return false;
      }
    }
    column.set_list(row, end);
    return true;
  }

  [[gnu::always_inline]] bool read_item_in_order(const Step& step, Item item, Column& column, int64_t row) {
    const Field& field = *step.field;
    if (field.message == nullptr) [[likely]] {
      return read_scalar(*step.item_target, field, item, column, row);
    }
    const Target& target = *step.item_target;
    if (target.as.is_nested()) return read_in_order(step, item.bytes(), column, row);
    return field.message->well_known == WellKnown::timestamp
               ? read_timestamp_in_order(target, item, column, row)
               : read_well_known(target, *field.message, item, column, row);
  }

  bool read_timestamp_in_order(const Target& target, Item item, Column& column, int64_t row) {
    OrderedFields fields(item.bytes());
    Item seconds;
    Item nanos;
    fields.take(OrderedFields::tag_of(1, protobuf::varint), seconds);
    fields.take(OrderedFields::tag_of(2, protobuf::varint), nanos);
    return fields.is_all_taken() &&
           rows_.store(target, column, row, set_moment,
                       Moment{seconds.integer(Kind::int64), nanos.integer(Kind::int32)});
  }

  bool read_wrapped(Item item) {
    Column& root = rows_.root();
    root.set_struct(rows_.count());
    for (const Step& step : roots_) {
      const Target& target = *step.target;
      if (!(target.has_column() ? read_item(step, *step.field, item, root.child(target.column), rows_.count())
                                : rows_.pass_over(target))) {
        return false;
      }
    }
    return rows_.close_struct(binding_.root, root, rows_.count());
  }

  bool read_message(const Step& step, const Field& field, Item item, Column& column, int64_t row) {
    const Wire::Fields fields(wire_, *field.message, item);
    column.set_struct(row);
    for (const Step& member : step.children) {
      if (!read_member(member, fields, column, row)) return false;
    }
    return wire_.ok() && rows_.close_struct(*step.item_target, column, row);
  }

  [[gnu::always_inline]] bool read_member(const Step& step, const Wire::Fields& fields, Column& parent,
                                          int64_t row) {
    const Field& field = *step.field;
    const Target& target = *step.target;
    const bool is_written = fields.has(step.index);
    if (!is_written && field.has_presence) return !field.is_required || rows_.refuse_missing(target.name);
    if (!target.has_column()) [[unlikely]] {
      return !is_written || rows_.pass_over(target);
    }
    Column& column = parent.child(target.column);
    return field.is_repeated ? read_repeated(step, fields, column, row)
                             : read_item(step, field, fields[step.index], column, row);
  }

  bool read_repeated(const Step& step, const Wire::Fields& fields, Column& column, int64_t row) {
    const Field& field = *step.field;
    if (step.target->as.is_json()) {
      json_.clear();
      return append_json_field(json_, wire_, field, fields, step.index, json_bytes_max()) &&
             store_json(column, row);
    }
    int64_t end = column.next_element();
    if (field.is_map()) {
      for (const Item entry : fields.entries(step.index, *field.message)) {
        if (!read_entry(step, entry, column.child(0), end++)) return false;
      }
    } else if (!fields.each(step.index, field.kind, [&](Item item) {
                 return rows_.spend(step.item_target->cells) &&
                        read_item(step, field, item, column.child(0), end++);
               })) {
      return false;
    }
    column.set_list(row, end);
    return true;
  }

  bool read_entry(const Step& step, Item item, Column& entries, int64_t row) {
    const protobuf::Message& entry = *step.field->message;
    const Wire::Fields parts(wire_, entry, item);
    const Field& value = entry.fields[1];
    const bool is_usual = value.values != nullptr && !parts.has(1);
    entries.set_struct(row);
    return rows_.spend(step.item_target->cells) &&
           read_scalar(step.target->children[0], entry.fields[0], parts[0], entries.child(0), row) &&
           read_item(step, value, is_usual ? Item(static_cast<uint64_t>(value.values->usual)) : parts[1],
                     entries.child(1), row);
  }

  [[gnu::always_inline]] bool read_item(const Step& step, const Field& field, Item item, Column& column,
                                        int64_t row) {
    const Target& target = *step.item_target;
    if (field.message == nullptr && !target.as.is_json()) [[likely]] {
      return read_scalar(target, field, item, column, row);
    }
    return read_whole(step, field, item, column, row);
  }

  bool read_whole(const Step& step, const Field& field, Item item, Column& column, int64_t row) {
    if (step.item_target->as.is_json()) {
      json_.clear();
      return append_json_item(json_, wire_, field, item, json_bytes_max()) && store_json(column, row);
    }
    return step.item_target->as.is_nested()
               ? read_message(step, field, item, column, row)
               : read_well_known(*step.item_target, *field.message, item, column, row);
  }

  [[gnu::always_inline]] bool read_scalar(const Target& target, const Field& field, Item item, Column& column,
                                          int64_t row) {
    switch (field.kind) {
      case Kind::string: return rows_.store_text(target, column, row, item.bytes());
      case Kind::boolean: return rows_.store(target, column, row, set_boolean, item.bits != 0);
      case Kind::float32: return rows_.store(target, column, row, set_real, double{item.float32()});
      case Kind::float64: return rows_.store(target, column, row, set_real, item.float64());
      case Kind::bytes: return rows_.store(target, column, row, set_binary, item.bytes());
      case Kind::uint64:
      case Kind::fixed64: return rows_.store(target, column, row, set_unsigned, item.bits);
      case Kind::enumeration: return read_symbol(target, field, item, column, row);
      default: return rows_.store(target, column, row, set_integer, item.integer(field.kind));
    }
  }

  bool read_symbol(const Target& target, const Field& field, Item item, Column& column, int64_t row) {
    const auto number = static_cast<int32_t>(item.integer(field.kind));
    const auto known = field.values->names.find(number);
    const std::string unknown = known == field.values->names.end() ? std::to_string(number) : "";
    const std::string_view symbol = unknown.empty() ? known->second : unknown;
    return rows_.spend_on(symbol) && rows_.store(target, column, row, set_text, symbol);
  }

  bool read_well_known(const Target& target, const protobuf::Message& message, Item item, Column& column,
                       int64_t row) {
    const Wire::Fields fields(wire_, message, item);
    const auto part = [&](size_t index) { return fields[index].integer(message.fields[index].kind); };
    switch (message.well_known) {
      case WellKnown::timestamp:
        return rows_.store(target, column, row, set_moment, Moment{part(0), part(1)});
      case WellKnown::duration:
        return rows_.store(target, column, row, set_duration, Moment{part(0), part(1)});
      case WellKnown::date: return rows_.store(target, column, row, set_day, Day{part(0), part(1), part(2)});
      case WellKnown::time_of_day: {
        const bool is_on_clock = part(1) >= 0 && part(1) < 60 && part(2) >= 0 && part(2) < 60;
        const auto set = [&](const ValueType& as, Column& into, int64_t at, Moment time) {
          return is_on_clock && set_moment(as, into, at, time);
        };
        return rows_.store(target, column, row, set,
                           Moment{part(0) * 3600 + part(1) * 60 + part(2), part(3)});
      }
      case WellKnown::decimal:
        return rows_.store_decimal(target, column, row, fields[0].bytes(), static_cast<int32_t>(part(2)));
      case WellKnown::no:  // Debezium's decimal of variable scale.
        return rows_.store_decimal(target, column, row, fields[1].bytes(), static_cast<int32_t>(part(0)));
      default: return read_scalar(target, message.fields[0], fields[0], column, row);
    }
  }

  [[nodiscard]] size_t json_bytes_max() const { return 2 * rows_.options().record_bytes_max; }

  bool store_json(Column& column, int64_t row) {
    column.set_bytes(row, json_);
    return rows_.spend_on(json_);
  }

  std::span<const Step> roots_;
  const Binding& binding_;
  Rows& rows_;
  Wire wire_;
  bool expects_order_;
  std::string json_;
};

class ProtobufPlan final : public Plan {
 public:
  ProtobufPlan(const Field& root, const Binding& binding)
      : binding_(binding),
        roots_(binding.is_wrapped ? compile_members({&root, 1}, binding.root)
                                  : std::vector{compile(root, 0, binding.root)}) {}

  std::unique_ptr<RecordReader> begin(Rows& rows) const override {
    return std::make_unique<ProtobufReader>(roots_, binding_, rows);
  }

 private:
  const Binding& binding_;
  std::vector<Step> roots_;
};

}  // namespace

std::unique_ptr<Plan> compile_protobuf(const Field& root, const Binding& binding) {
  return std::make_unique<ProtobufPlan>(root, binding);
}

}  // namespace calve::decode
