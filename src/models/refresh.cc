#include "models/refresh.h"

#include <algorithm>

#include "base/log.h"
#include "base/ranges.h"
#include "models/binding.h"
#include "models/output.h"
#include "models/trino.h"
#include "table/expiry.h"
#include "table/own_table.h"

namespace calve::models {
namespace {

using Way = Refreshed::Way;

// Nothing if it does not exist.
Result<std::optional<catalog::Table>> load_own(const Model& model, catalog::Catalog& catalog) {
  Result<catalog::Table> table = catalog.load(model.options.name);
  if (!table && table.error().kind == ErrorKind::not_found) return std::nullopt;
  if (table && table->metadata->current_snapshot() != nullptr &&
      !table->metadata->properties.contains(state_property)) {
    return fail(ErrorKind::needs_decision,
                "a table of this name exists and is not a model's; drop it, or give the model another name");
  }
  if (table) CALVE_TRY(table::check_is_no_copy(*table, catalog));
  if (table && CALVE_TRY(table::read_progress(*table->metadata)).follows_a_topic()) {
    return fail(ErrorKind::needs_decision,
                "a topic has fed the table of this name, whose rows would go; drop it, or give the model "
                "another name");
  }
  return table;
}

// The columns of a table that has had no records are not known yet, so SQL that names them is not wrong.
const Input* awaited(const std::vector<Input>& inputs, const Error& error) {
  const auto is_new = [](const Input& input) { return !has_had_rows(input); };
  const auto found = std::ranges::find_if(inputs, is_new);
  const bool names_a_column =
      error.message.contains("not found") || error.message.contains("does not have a column");
  return error.kind == ErrorKind::invalid && names_a_column && found != inputs.end() ? &*found : nullptr;
}

class Refresh {
 public:
  Refresh(const Model& model, const Environment& environment) : model_(model), environment_(environment) {}

  Result<Refreshed> run(bool is_forced_whole) {
    Result<Refreshed> outcome = attempt(is_forced_whole);
    if (outcome || outcome.error().is_transient()) return outcome;
    for (const Input& input : inputs_) {
      if (table::has_lost_head(environment_.catalog, input.table))
        return fail(ErrorKind::conflict, "the snapshot of {} expired while it was read", input.table.name);
    }
    return outcome;
  }

 private:
  // By input, for those that have changed. Nothing if that cannot be told.
  using Touched = std::optional<std::map<size_t, std::vector<table::FileTask>>>;

  Result<Refreshed> attempt(bool is_forced_whole) {
    // The model before its inputs, so that they are no older than those that it was last computed from.
    table_ = CALVE_TRY(load_own(model_, environment_.catalog));
    const Instant loaded_at = environment_.clock.now();
    Result<std::vector<Input>> loaded = load_inputs(model_, environment_);
    if (!loaded && loaded.error().kind == ErrorKind::not_found)
      return Refreshed{Way::awaits_input, loaded.error().message};
    inputs_ = CALVE_TRY(std::move(loaded));
    complete_through_ = CALVE_TRY(complete_through(inputs_, loaded_at, environment_.clock.now()));
    state_.fingerprint = model_.fingerprint();
    add_all(state_.inputs, inputs_ | std::views::transform(&Input::state));

    const std::optional<State> earlier = is_forced_whole ? std::nullopt : CALVE_TRY(usable_state());
    if (earlier && earlier->inputs == state_.inputs) return Refreshed{};
    Touched touched = earlier ? find_changes(*earlier) : std::nullopt;
    if (touched && touched->empty()) return note(*earlier);
    if (model_.options.trino) return compute_on_trino();

    Result<Binding> binding = Binding::open(model_, inputs_, environment_);
    if (const Input* input = binding ? nullptr : awaited(inputs_, binding.error()))
      return Refreshed{Way::awaits_input, fmt::format("waiting for the first rows of {}", input->table.name)};
    return compute(CALVE_TRY(std::move(binding)), std::move(touched));
  }

  [[nodiscard]] Result<std::optional<State>> usable_state() const {
    if (!table_ || !model_.volatile_function.empty()) return std::nullopt;
    const std::optional<State> state = CALVE_TRY(read_state(*table_->metadata));
    const auto is_there = [&](const std::string& name) {
      return table_->metadata->schema().find(name) != nullptr;
    };
    const bool is_usable =
        state && state->fingerprint == state_.fingerprint && state->inputs.size() == inputs_.size() &&
        std::ranges::all_of(state->columns, is_there) && CALVE_TRY(still_holds(*state, *table_->metadata));
    return is_usable ? state : std::nullopt;
  }

  [[nodiscard]] Touched find_changes(const State& earlier) const {
    Touched touched(std::in_place);
    for (size_t index = 0; index < inputs_.size(); ++index) {
      auto tasks = find_touched(inputs_[index], earlier.inputs[index]).value_or(std::nullopt);
      if (!tasks) return std::nullopt;
      if (!tasks->empty()) touched->emplace(index, *std::move(tasks));
    }
    return touched;
  }

  Result<Refreshed> note(const State& earlier) {
    std::vector<iceberg::Field> fields = table_->metadata->schema().fields;
    std::erase_if(fields,
                  [&](const auto& field) { return !std::ranges::contains(earlier.columns, field.name); });
    Output output = CALVE_TRY(open_output(fields));
    return commit(output, {Way::noted});
  }

  Result<Refreshed> compute(Binding binding, Touched touched) {
    sql::Workspace& workspace = binding.workspace();
    Output output = CALVE_TRY(open_output(binding.fields()));
    if (touched && touched->size() == 1 && !output.reshapes()) {
      auto& [index, tasks] = *touched->begin();
      Result<Patch> patch = binding.patch(inputs_[index], std::move(tasks));
      const Result<> written =
          patch.and_then([&](const Patch& of) { return output.write(workspace, of.replacement); });
      if (written) {
        output.replace(workspace, *std::move(patch));
        return commit(output, {.way = Way::patched, .read = workspace.statistics()});
      }
      // A row that has gone may be what fails, or its file may have been deleted.
      if (written.error().is_transient()) return std::unexpected(written.error());
      log::debug("{}: refreshing in full: {}", model_.options.name, written.error().message);
      // A failed scan would be remembered.
      binding = CALVE_TRY(Binding::open(model_, inputs_, environment_));
    }
    return compute_whole(output, binding.workspace(), CALVE_TRY(binding.whole()));
  }

  Result<Refreshed> compute_on_trino() {
    for (const Input& input : inputs_) {
      if (!input.state.snapshot_id) {
        return Refreshed{Way::awaits_input,
                         fmt::format("waiting for the first rows of {}", input.table.name)};
      }
    }
    const auto workspace = CALVE_TRY(open_workspace(model_.options, environment_));
    const auto result = CALVE_TRY(TrinoResult::start(model_.options, inputs_, *workspace, environment_));
    Output output = CALVE_TRY(open_output(result->fields()));
    Result<Refreshed> refreshed = compute_whole(output, *workspace, result->query());
    CALVE_TRY(result->status());
    return refreshed;
  }

  Result<Refreshed> compute_whole(Output& output, sql::Workspace& workspace, const std::string& query) {
    CALVE_TRY(model_.options.sql.here(output.write(workspace, query)));
    output.replace_all();
    return commit(output, {.way = Way::whole, .read = workspace.statistics()});
  }

  Result<Output> open_output(const std::vector<iceberg::Field>& fields) {
    const Options& options = model_.options;
    if (!table_) {
      table_ =
          CALVE_TRY(table::create_or_load(environment_.catalog, options.name, fields, options.properties));
      if (table_->metadata->current_snapshot() != nullptr)
        return fail(ErrorKind::conflict, "another writer made the table during its refresh");
    }
    return Output::open(*table_, options, fields, environment_);
  }

  Result<Refreshed> commit(Output& output, Refreshed refreshed) {
    CALVE_TRY(output.commit(state_, complete_through_));
    const auto can_patch = [&](const catalog::TableName& input) {
      return choose_strategy(model_, input).has_value();
    };
    if (std::ranges::any_of(model_.inputs, can_patch))
      pin(model_.options.name, inputs_, environment_.catalog, environment_.clock.now());
    refreshed.rows_written = output.rows_written();
    return refreshed;
  }

  const Model& model_;
  const Environment& environment_;
  std::optional<catalog::Table> table_;
  std::vector<Input> inputs_;
  std::optional<Instant> complete_through_;
  State state_;
};

// For each way of refreshing, the inputs whose changes lead to it.
void note_ways(const Model& model, const std::function<Result<std::string>(size_t)>& find_keys,
               std::vector<std::string>& notes) {
  std::map<std::string, std::vector<catalog::TableName>> ways;
  bool has_patches = false;
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    const Result<std::string> keys = find_keys(index);
    has_patches |= keys.has_value();
    ways[keys ? "incrementally, by " + *keys : "in full, as it " + keys.error().message].push_back(
        model.inputs[index]);
  }
  for (const auto& [way, inputs] : ways)
    notes.push_back(fmt::format("when {} changes, refreshes {}", fmt::join(inputs, " or "), way));
  if (has_patches && model.inputs.size() > 1)
    notes.emplace_back("when several have changed, refreshes in full");
  if (!model.volatile_function.empty()) {
    notes.push_back(
        fmt::format("refreshes in full even if nothing changes, as it calls {}", model.volatile_function));
  }
}

}  // namespace

Result<Refreshed> refresh(const Model& model, const Environment& environment, bool is_forced_whole) {
  return Refresh(model, environment).run(is_forced_whole);
}

Result<> check(const Model& model, const Environment& environment, std::vector<std::string>& notes) {
  const std::optional<catalog::Table> table = CALVE_TRY(load_own(model, environment.catalog));
  if (!table) notes.emplace_back("would be created");
  const auto judge_by_text = [&](std::string_view caveat) {
    note_ways(
        model,
        [&](size_t index) {
          return choose_strategy(model, model.inputs[index])
              .transform([](const Strategy& strategy) -> std::string {
                return strategy.sessions ? "session" : "group";
              });
        },
        notes);
    if (!caveat.empty()) notes.push_back(fmt::format("its columns are not checked until {}", caveat));
    return Result<>();
  };

  const Result<std::vector<Input>> loaded = load_inputs(model, environment);
  if (!loaded && loaded.error().kind == ErrorKind::not_found) return judge_by_text("its inputs exist");
  const std::vector<Input> inputs = CALVE_TRY(loaded);
  if (model.options.trino) {
    if (!std::ranges::all_of(inputs, has_rows)) return judge_by_text("its inputs have rows");
    CALVE_TRY(check_on_trino(model.options, environment));
    return judge_by_text("");
  }

  Result<Binding> opened = Binding::open(model, inputs, environment);
  if (!opened && awaited(inputs, opened.error()) != nullptr) return judge_by_text("its inputs have rows");
  Binding binding = CALVE_TRY(std::move(opened));
  note_ways(
      model,
      [&](size_t index) {
        return binding.keys_for(inputs[index]).transform([&](const std::vector<size_t>& keys) {
          const auto name_of = [&](size_t key) { return binding.fields()[key].name; };
          return fmt::to_string(fmt::join(keys | std::views::transform(name_of), ", "));
        });
      },
      notes);
  const iceberg::TableMetadata metadata =
      table ? *table->metadata
            : CALVE_TRY(iceberg::new_table("", "", binding.fields(), {}, environment.clock.now()));
  CALVE_TRY(plan_reshaping(metadata, model.options, binding.fields()));
  if (const auto state = CALVE_TRY(read_state(metadata)); state && state->fingerprint != model.fingerprint())
    notes.emplace_back("its SQL has changed, so it would be computed again");
  return {};
}

}  // namespace calve::models
