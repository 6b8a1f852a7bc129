#include "decode/avro_plan.h"

#include "avro/json.h"
#include "base/text.h"
#include "decode/rows.h"

namespace calve::decode {
namespace {

using avro::Kind;
using Use = SourceField::Use;

// The first fourteen are avro::Kind's, and read a value of that kind as its description says.
enum class Op {
  null,
  boolean,
  int32,
  int64,
  float32,
  float64,
  bytes,
  string,
  record,
  enumeration,
  array,
  map,
  choice,
  fixed,
  optional,  // A union whose branches all go to the same column.
  duration,
  big_decimal,
  variable_decimal,
  json,
  unwanted,  // It has no column.
};

// Reads one value of the writer's schema into its column.
struct Step {
  Op op = Op::null;
  const avro::Type* type = nullptr;
  const Target* target = nullptr;
  std::vector<Step> children;   // For each field or branch; or for the element.
  std::vector<Step> remainder;  // If its target has one: reads the same bytes again.
};

Step compile(const avro::Type& type, const Target& target);

// Takes the target of a struct's next written field, and that of its remainder.
Step compile_member(const avro::Type& type, std::vector<Target>::const_iterator& next, const Target& parent) {
  Step step = compile(type, *next++);
  if (next != parent.children.end() && next->source->is_remainder()) {
    if (next->has_column()) step.remainder.push_back(compile(type, *next));
    ++next;
  }
  return step;
}

Op op_for(const avro::Type& type, const Target& target) {
  const SourceField& source = *target.source;
  if (type.kind == Kind::null) return Op::null;
  if (type.kind == Kind::union_of && !source.is_union && !target.as.is_json()) return Op::optional;
  if (!target.has_column()) return Op::unwanted;
  if (target.as.is_json()) return Op::json;
  if (type.kind == Kind::fixed && source.as.is_nested()) return Op::duration;
  if (type.kind == Kind::bytes && type.logical_type == "big-decimal") return Op::big_decimal;
  if (type.kind == Kind::record && !source.as.is_nested()) return Op::variable_decimal;
  return static_cast<Op>(type.kind);
}

Step compile(const avro::Type& type, const Target& target) {
  Step step{op_for(type, target), &type, &target};
  auto next = target.children.begin();
  if (step.op == Op::record) {
    for (const avro::Field& field : type.fields)
      step.children.push_back(compile_member(*field.type, next, target));
    std::erase_if(step.children, [](const Step& child) { return child.op == Op::null; });
  } else if (step.op == Op::choice || step.op == Op::optional) {
    for (const avro::Type* branch : type.branches) {
      const bool is_member = step.op == Op::choice && branch->kind != Kind::null;
      step.children.push_back(is_member ? compile_member(*branch, next, target) : compile(*branch, target));
    }
    // What is read after a failure is the first branch, so there must be one.
    if (type.branches.empty()) step.children.push_back({Op::null, &type, &target});
  } else if (step.op == Op::array || step.op == Op::map) {
    step.children.push_back(compile(*type.element, target.children.back()));
  }
  return step;
}

class AvroReader final : public RecordReader {
 public:
  AvroReader(const Step& root, Rows& rows) : root_(root), rows_(rows) {}

  bool read(std::string_view payload) override {
    in_ = avro::Decoder(payload);
    const bool is_stored = read(root_, rows_.root(), rows_.count());
    // Once the bytes have gone wrong, what was read from them means nothing.
    if (!in_.ok()) {
      const bool is_deep = std::string_view(in_.problem()) == avro::Decoder::too_deep;
      return rows_.refuse(is_deep ? RejectCode::too_deep : RejectCode::malformed_avro, in_.problem());
    }
    return is_stored &&
           (in_.rest().empty() ||
            rows_.refuse(RejectCode::malformed_avro,
                         fmt::format("{} follow the end of the value; was it written with another schema?",
                                     format_count(std::ssize(in_.rest()), "byte"))));
  }

 private:
  [[gnu::always_inline]] bool read(const Step& first, Column& column, int64_t row) {
    const Step& step =
        first.op == Op::optional ? first.children[in_.read_index(first.type->branches.size())] : first;
    const Target& target = *step.target;
    switch (step.op) {
      case Op::null: return true;
      case Op::boolean: return rows_.store(target, column, row, set_boolean, in_.read_boolean());
      case Op::int32: return rows_.store(target, column, row, set_integer, int64_t{in_.read_int()});
      case Op::int64: return rows_.store(target, column, row, set_integer, in_.read_long());
      case Op::float64: return rows_.store(target, column, row, set_real, in_.read_double());
      case Op::string: return rows_.store_text(target, column, row, in_.read_bytes());
      default: return read_other(step, column, row);
    }
  }

  bool read_other(const Step& step, Column& column, int64_t row) {
    const Target& target = *step.target;
    switch (step.op) {
      case Op::record: return read_record(step, column, row);
      case Op::choice: return read_choice(step, column, row);
      case Op::array:
      case Op::map: return read_items(step, column, row);
      case Op::enumeration: return read_symbol(step, column, row);
      case Op::float32: return rows_.store(target, column, row, set_real, double{in_.read_float()});
      case Op::bytes: return store_bytes(target, column, row, in_.read_bytes());
      case Op::fixed: return store_bytes(target, column, row, in_.read_fixed(step.type->size));
      case Op::duration: return read_duration(target, column, row);
      case Op::big_decimal: return read_big_decimal(target, column, row);
      case Op::variable_decimal: return read_variable_decimal(step, column, row);
      case Op::json: return read_json(step, column, row);
      default: {
        const avro::Type& written = in_.resolve(*step.type);
        in_.skip(written);
        return written.kind == Kind::null || rows_.pass_over(target);
      }
    }
  }

  bool store_bytes(const Target& target, Column& column, int64_t row, std::string_view bytes) {
    return rows_.store(target, column, row, set_binary, bytes) &&
           (target.as.type != iceberg::TypeId::string || rows_.spend_on(column.bytes_at(row)));
  }

  bool read_symbol(const Step& step, Column& column, int64_t row) {
    const size_t index = in_.read_index(step.type->symbols.size());
    if (!in_.ok()) return false;
    const std::string_view symbol = step.type->symbols[index];
    return rows_.spend_on(symbol) && rows_.store(*step.target, column, row, set_text, symbol);
  }

  [[gnu::always_inline]] bool read_member(const Step& step, Column& parent, int64_t row) {
    if (!step.remainder.empty() && !read_remainder(step.remainder[0], parent, row)) [[unlikely]] {
      return false;
    }
    return read(step, step.target->has_column() ? parent.child(step.target->column) : parent, row);
  }

  [[gnu::noinline]] bool read_remainder(const Step& step, Column& parent, int64_t row) {
    const avro::Decoder before = in_;
    if (!read(step, parent.child(step.target->column), row) || !in_.ok()) return false;
    in_ = before;
    return true;
  }

  bool read_record(const Step& step, Column& column, int64_t row) {
    column.set_struct(row);
    for (const Step& field : step.children) {
      if (!read_member(field, column, row)) return false;
    }
    return rows_.close_struct(*step.target, column, row);
  }

  bool read_choice(const Step& step, Column& column, int64_t row) {
    const Step& branch = step.children[in_.read_index(step.children.size())];
    if (branch.op == Op::null) return true;
    column.set_struct(row);
    return read_member(branch, column, row) && rows_.close_struct(*step.target, column, row);
  }

  bool read_items(const Step& step, Column& column, int64_t row) {
    const Step& element = step.children[0];
    const Target& target = *element.target;
    const bool is_map = step.op == Op::map;
    Column& entries = column.child(0);
    Column& elements = is_map ? entries.child(1) : entries;
    const int64_t begin = column.next_element();
    int64_t end = begin;
    bool is_well = true;
    in_.read_items([&] {
      if (is_map) entries.set_struct(end);
      is_well =
          rows_.spend(target.cells) &&
          (!is_map || rows_.store_text(step.target->children[0], entries.child(0), end, in_.read_bytes())) &&
          read(element, elements, end) &&
          (!target.is_required || elements.is_set(end) || rows_.refuse_missing(target.name));
      ++end;
      return is_well;
    });
    if (!is_well) return false;
    column.set_list(row, end);
    const auto twice = is_map ? rows_.find_duplicate(entries.child(0), begin, end) : std::nullopt;
    return !twice || rows_.refuse(RejectCode::duplicate_key, fmt::format("{} has the key '{}' twice",
                                                                         step.target->name, excerpt(*twice)));
  }

  bool read_duration(const Target& target, Column& column, int64_t row) {
    column.set_struct(row);
    for (const Target& part : target.children) {
      const int64_t count = std::bit_cast<uint32_t>(in_.read_float());
      if (!(part.has_column() ? rows_.store(part, column.child(part.column), row, set_integer, count)
                              : rows_.pass_over(part))) {
        return false;
      }
    }
    return rows_.close_struct(target, column, row);
  }

  bool read_big_decimal(const Target& target, Column& column, int64_t row) {
    avro::Decoder inner(in_.read_bytes());
    const std::string_view digits = inner.read_bytes();
    const int32_t scale = inner.read_int();
    if (!inner.ok() || !inner.rest().empty()) in_.reject("a big-decimal is not its digits and its scale");
    return rows_.store_decimal(target, column, row, digits, scale);
  }

  bool read_variable_decimal(const Step& step, Column& column, int64_t row) {
    const auto is_there = [&](size_t index) {
      return in_.resolve(*step.type->fields[index].type).kind != Kind::null;
    };
    const int32_t scale = is_there(0) ? in_.read_int() : 0;
    return !is_there(1) || rows_.store_decimal(*step.target, column, row, in_.read_bytes(), scale);
  }

  bool read_json(const Step& step, Column& column, int64_t row) {
    json_.clear();
    const size_t bytes_max = 2 * rows_.options().record_bytes_max;
    avro::append_json(json_, in_, *step.type, bytes_max);
    if (json_.size() > bytes_max) {
      return rows_.refuse(RejectCode::too_large, fmt::format("{} would take more than {} as JSON",
                                                             step.target->name, format_bytes(bytes_max)));
    }
    if (json_ != "null") column.set_bytes(row, json_);
    return rows_.spend_on(json_);
  }

  const Step& root_;
  Rows& rows_;
  avro::Decoder in_{{}};
  std::string json_;
};

class AvroPlan final : public Plan {
 public:
  AvroPlan(const avro::Type& type, const Binding& binding) {
    if (binding.is_wrapped) {
      auto first = binding.root.children.begin();
      root_ = {Op::record, nullptr, &binding.root, {compile_member(type, first, binding.root)}};
    } else {
      root_ = compile(type, binding.root);
    }
  }

  std::unique_ptr<RecordReader> begin(Rows& rows) const override {
    return std::make_unique<AvroReader>(root_, rows);
  }

 private:
  Step root_;
};

}  // namespace

std::unique_ptr<Plan> compile_avro(const avro::Type& type, const Binding& binding) {
  return std::make_unique<AvroPlan>(type, binding);
}

}  // namespace calve::decode
