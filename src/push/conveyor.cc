#include "push/conveyor.h"

#include "base/text.h"
#include "base/threads.h"

namespace calve::push {

Result<int64_t> Conveyor::run() {
  cursor_ = CALVE_TRY(setup_.source.read());
  CALVE_TRY(adopt_layout());
  const auto cargo_of = [&](size_t thread) {
    return setup_.cargoes.empty() ? nullptr : &setup_.cargoes[thread % setup_.cargoes.size()];
  };
  {
    std::vector<std::jthread> helpers;
    helpers.reserve(setup_.threads);
    for (size_t thread = 1; thread < setup_.threads; ++thread)
      helpers.push_back(try_thread([&, thread] { work(cargo_of(thread)); }));
    work(cargo_of(0));
  }
  if (failure_) return std::unexpected(*failure_);
  return records_;
}

void Conveyor::work(Cargo* cargo) {
  const bool is_shared = setup_.cargoes.size() < setup_.threads;
  const auto flush = [&] { return cargo != nullptr && cargo->is_full() ? cargo->flush() : Result<>(); };
  while (std::optional<Item> item = read_next()) {
    std::unique_lock lock(mutex_);
    has_moved_.wait(lock, [&] { return pieces_accepted_ == item->number || failure_; });
    if (failure_) return;
    lock.unlock();
    Result<> accepted = accept(*std::move(item), cargo);
    if (accepted && is_shared) accepted = flush();
    if (!accepted) return stop_for(std::move(accepted).error());
    lock.lock();
    ++pieces_accepted_;
    lock.unlock();
    has_moved_.notify_all();
    if (Result<> flushed = is_shared ? Result<>() : flush(); !flushed)
      return stop_for(std::move(flushed).error());
  }
}

void Conveyor::stop_for(Error error) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::move(error);
  has_moved_.notify_all();
}

std::optional<Conveyor::Item> Conveyor::read_next() {
  std::unique_lock cursor_lock(cursor_mutex_);
  if (pieces_begun_ >= setup_.pieces_max) return std::nullopt;
  Result<std::optional<files::Piece>> piece = cursor_->next();
  Item item{pieces_begun_++};
  if (!piece || !*piece) setup_.pieces_max = 0;
  cursor_lock.unlock();
  if (!piece) return item.parcel = std::unexpected(std::move(piece).error()), std::move(item);
  if (!*piece) return std::nullopt;

  item.progress = (*piece)->progress;
  item.parcel = (*piece)->read().transform([&](files::Records records) { return pack(std::move(records)); });
  if (const std::scoped_lock lock(mutex_); item.parcel) item.layout = layout_;
  if (item.parcel) item.decoded = item.layout->decode((*item.parcel)->records, 0, setup_.clock.now());
  return item;
}

std::shared_ptr<Parcel> Conveyor::pack(files::Records records) const {
  const kafka::Partition partition{"file:" + printable(storage::file_name(setup_.source.description().name))};
  auto parcel = std::make_shared<Parcel>();
  std::vector<kafka::Record> all;
  all.reserve(records.places.size());
  const int64_t now_ms = epoch_millis(setup_.clock.now());
  size_t bytes = decode::record_padding;
  for (const auto [index, place] : std::views::enumerate(records.places)) {
    all.push_back({.offset = place, .timestamp_ms = now_ms, .value = records.values[index]});
    bytes += all.back().value.size() + 2;
  }
  parcel->records.reserve(bytes, all.size());
  parcel->records.append(partition, all, {});
  parcel->records.finish();
  parcel->lines = std::move(records.places);
  return parcel;
}

Result<> Conveyor::adopt_layout() {
  auto layout = CALVE_TRY(setup_.fitter.layout_for(setup_.table));
  const std::scoped_lock lock(mutex_);
  layout_ = std::move(layout);
  return {};
}

Result<> Conveyor::accept(Item item, Cargo* cargo) {
  const std::shared_ptr<Parcel> parcel = CALVE_TRY(std::move(item.parcel));
  const files::Source::Description& source = setup_.source.description();
  for (size_t begin = 0; begin < parcel->records.size();) {
    ingest::DecodedRows decoded = std::exchange(item.layout, nullptr) == layout_
                                      ? std::exchange(item.decoded, {})
                                      : layout_->decode(parcel->records, begin, setup_.clock.now());
    if (decoded.failure) return std::unexpected(*decoded.failure);
    if (decoded.needs_fitting) {
      setup_.table =
          CALVE_TRY(in_context(source.name, setup_.fitter.fit(setup_.table, parcel->records, begin)));
      CALVE_TRY(adopt_layout());
      continue;
    }
    if (!decoded.rejects.empty()) {
      const decode::Reject& reject = decoded.rejects[0];
      return fail(ErrorKind::invalid, "{}: {} {}: {}", source.name, source.place_word,
                  parcel->lines[reject.record], reject.reason);
    }
    const size_t first = std::exchange(begin, decoded.end);
    if (setup_.on_rows) setup_.on_rows(*decoded.rows);
    if (cargo == nullptr) continue;
    CALVE_TRY(cargo->add(parcel, first, layout_->target(), std::move(decoded)));
    if (begin < parcel->records.size() && cargo->is_full()) CALVE_TRY(cargo->flush());
  }
  records_ += std::ssize(parcel->lines);
  return setup_.on_progress(item.progress);
}

}  // namespace calve::push
