#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/inputs.h"
#include "models/patch.h"

namespace calve::models {

// A model's SQL in a database where its inputs are defined. Not thread-safe.
class Binding {
 public:
  // A mistake in the SQL is `invalid`, with its place. The arguments must outlive the result.
  static Result<Binding> open(const Model& model, const std::vector<Input>& inputs,
                              const Environment& environment);

  [[nodiscard]] sql::Workspace& workspace() const { return *workspace_; }
  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }

  // A query for all the model's rows.
  Result<std::string> whole();

  // The columns by which it is patched when this input changes. If it cannot be, it is `invalid`, and the
  // message goes on from "it".
  Result<std::vector<size_t>> keys_for(const Input& input);

  Result<Patch> patch(const Input& input, std::vector<table::FileTask> touched);

 private:
  Binding(const Model& model, const std::vector<Input>& inputs) : model_(&model), inputs_(&inputs) {}

  [[nodiscard]] std::string rows_of(const Input& input) const;

  const Model* model_;
  const std::vector<Input>* inputs_;
  std::unique_ptr<sql::Workspace> workspace_;
  std::vector<iceberg::Field> fields_;
};

Result<std::unique_ptr<sql::Workspace>> open_workspace(const Options& options,
                                                       const Environment& environment);

}  // namespace calve::models
