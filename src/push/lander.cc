#include "push/lander.h"

#include "base/log.h"

namespace calve::push {
namespace {

constexpr int landings_max = 10;

// Whatever the table's topic holds, a request holds JSON.
void expect_json(shape::PartOptions& values) {
  const bool is_binary = values.format == shape::Format::avro || values.format == shape::Format::protobuf;
  if (is_binary || !values.files.empty()) values = {shape::Format::schemaless_json};
}

Error refusal_at(int64_t line, std::string_view code, std::string_view reason) {
  return {ErrorKind::invalid,
          fmt::format("no record was taken, as the table stops at the one on line {} ({}: {})", line, code,
                      reason)};
}

}  // namespace

Result<ingest::TableOptions> look_up_options(const catalog::TableName& name, const OptionsFor& options_for,
                                             catalog::Catalog& catalog) {
  const Result<catalog::Table> table = catalog.load(name);
  if (!table && table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
  return options_for(name, table ? table->metadata.get() : nullptr);
}

Lander::Lander(catalog::TableName name, OptionsFor options_for, ingest::Services services,
               upsert::IndexLimits index_limits, size_t row_group_bytes)
    : name_(std::move(name)),
      options_for_(std::move(options_for)),
      services_(services),
      index_limits_(std::move(index_limits)),
      row_group_bytes_(row_group_bytes) {}

void Lander::share(std::shared_ptr<const ingest::RowLayout> layout) {
  const std::scoped_lock lock(mutex_);
  layout_ = std::move(layout);
}

void Lander::read_ahead(Request& request) const {
  {
    const std::scoped_lock lock(mutex_);
    request.layout = layout_;
  }
  if (!request.layout) return;
  request.decoded = request.layout->decode(request.parcel->records, 0, services_.clock.now());
}

Result<> Lander::open() {
  ingest::TableOptions options = CALVE_TRY(look_up_options(name_, options_for_, services_.catalog));
  expect_json(options.shaping.value);
  freshness_ = options.freshness;
  dock_ = CALVE_TRY(Dock::open(std::move(options), services_, index_limits_));
  fitter_.emplace(dock_->options(), services_);
  return {};
}

void Lander::land(std::span<Request* const> requests) {
  Result<bool> is_done = false;
  for (int landings = 0; is_done == false && landings < landings_max; ++landings) {
    const bool was_open = dock_ != nullptr;
    is_done = (was_open ? Result<>() : open()).and_then([&] { return attempt(requests); });
    if (dock_) dock_->abandon();
    if (is_done) continue;
    const Error& error = is_done.error();
    if (!error.is_transient()) {
      share(nullptr);
      fitter_.reset();
      dock_.reset();
    }
    // The table may have been replaced or altered since it was opened.
    if (error.kind == ErrorKind::conflict || (was_open && !dock_)) is_done = false;
  }
  if (is_done == true) return;
  Error error =
      is_done ? Error{ErrorKind::conflict, "other writers keep changing the table"} : is_done.error();
  if (error.kind == ErrorKind::invalid)
    error.kind = ErrorKind::needs_decision;  // The requests are not to blame.
  for (Request* request : requests) {
    if (!request->answer) request->answer = std::unexpected(error);
  }
}

// Answers those that the table has had. Of several with one key it gives the first, and leaves the others for
// the next attempt to recall.
Result<std::vector<Request*>> Lander::find_new(std::span<Request* const> requests) {
  std::vector<Request*> fresh;
  std::set<std::string_view> keys;
  for (Request* request : requests) {
    if (request->answer) continue;
    Result<std::optional<Answer>> recalled = dock_->recall(request->idempotency);
    if (!recalled && recalled.error().kind != ErrorKind::already_exists)
      return std::unexpected(recalled.error());
    if (!recalled || *recalled) {
      request->answer = recalled.transform([](const auto& answer) { return *answer; });
    } else if (request->idempotency.key.empty() || keys.insert(request->idempotency.key).second) {
      fresh.push_back(request);
    }
  }
  return fresh;
}

Result<bool> Lander::attempt(std::span<Request* const> requests) {
  catalog::Table table = CALVE_TRY(dock_->begin(patience));
  // Another configuration may have given it a mask or a key since it was opened.
  const upsert::Options keying = CALVE_TRY(options_for_(name_, table.metadata.get())).keying;
  if (keying.mode != dock_->options().keying.mode)
    return fail(ErrorKind::needs_decision, "its mode has changed; send the records again");
  std::vector<Request*> taken;
  Cargo cargo(services_, dock_->writer(), row_group_bytes_);
  for (Request* request : CALVE_TRY(find_new(requests))) {
    const Taken outcome = CALVE_TRY(take(*request, table, cargo));
    if (outcome == Taken::refused_in_part) return false;
    if (outcome == Taken::yes) taken.push_back(request);
  }
  if (!taken.empty()) {
    Dock::Shipment shipment;
    CALVE_TRY(cargo.close(shipment.batch, shipment.outcomes));
    for (Request* request : taken) {
      const Answer& answer = request->parcel->answer;
      // Only the key index could tell that this one is bad.
      if (dock_->options().on_error == ingest::OnError::stop && !answer.rejections.empty()) {
        const Answer::Rejection& first = answer.rejections[0];
        request->answer = std::unexpected(refusal_at(first.line, first.code, first.reason));
        return false;
      }
      shipment.receipts.emplace_back(request->idempotency, answer);
    }
    if (!CALVE_TRY(dock_->commit(std::move(shipment), patience))) return false;
    for (Request* request : taken) request->answer = std::move(request->parcel->answer);
    log::debug("{}: committed {}", name_, format_count(std::ssize(taken), "request"));
  }
  return std::ranges::all_of(requests, [](const Request* request) { return request->answer.has_value(); });
}

std::optional<Error> Lander::objection_to(const Parcel& parcel, const ingest::DecodedRows& decoded) const {
  if (decoded.failure) return decoded.failure;
  for (const decode::Reject& reject : decoded.rejects) {
    if (decode::is_stop(reject.code) || dock_->options().on_error == ingest::OnError::stop)
      return refusal_at(parcel.lines[reject.record], to_string(reject.code), reject.reason);
  }
  return std::nullopt;
}

Result<Lander::Taken> Lander::take(Request& request, catalog::Table& table, Cargo& cargo) {
  const ingest::RecordChunk& records = request.parcel->records;
  request.parcel->answer = {};
  for (size_t begin = 0; begin < records.size();) {
    const auto layout = CALVE_TRY(fitter_->layout_for(table));
    // SQL may take long, and all tables' requests take turns at reading ahead.
    if (!dock_->options().refining.has_sql()) share(layout);
    ingest::DecodedRows decoded = std::exchange(request.decoded, {});
    if (std::exchange(request.layout, nullptr) != layout)
      decoded = layout->decode(records, begin, services_.clock.now());

    std::optional<Error> objection = objection_to(*request.parcel, decoded);
    if (!objection && decoded.needs_fitting) {
      Result<catalog::Table> fitted = fitter_->fit(table, records, begin);
      const bool is_its_fault = !fitted && (fitted.error().kind == ErrorKind::invalid ||
                                            fitted.error().kind == ErrorKind::unsupported);
      if (!is_its_fault) {
        table = CALVE_TRY(std::move(fitted));
        continue;
      }
      objection = {ErrorKind::invalid, fitted.error().message};
    }
    if (objection) {
      request.answer = std::unexpected(*objection);
      return begin == 0 ? Taken::refused : Taken::refused_in_part;
    }
    const size_t end = decoded.end;
    CALVE_TRY(cargo.add(request.parcel, std::exchange(begin, end), layout->target(), std::move(decoded)));
    if (cargo.is_full()) CALVE_TRY(cargo.flush());
  }
  return Taken::yes;
}

}  // namespace calve::push
