#include "ingest/log_ends.h"

#include <algorithm>

namespace calve::ingest {
namespace {

constexpr size_t marks_max = 64;

table::Mark mark_of(Instant time, const TopicMap& topics, int64_t kafka::PartitionBounds::* end) {
  table::Mark mark{time};
  for (const auto& [name, topic] : topics) {
    std::ranges::transform(topic.partitions, std::back_inserter(mark.ends[source_of(name)]), end);
  }
  return mark;
}

}  // namespace

void LogEnds::note(Instant time, TopicMap topics) {
  topics_ = std::move(topics);
  if (!first_) first_ = mark_of(time, topics_, &kafka::PartitionBounds::stable_end);

  // Records in a transaction that is still open had reached the broker too, so a mark waits for them.
  auto mark = std::make_shared<table::Mark>(mark_of(time, topics_, &kafka::PartitionBounds::end));
  // The clock has been set back.
  if (!marks_.empty() && is_in_future(marks_.back()->time, time)) marks_.clear();
  complete_through_ = unless_in_future(complete_through_, time);
  if (!marks_.empty() && marks_.back()->time >= time) return;
  if (!marks_.empty() && marks_.back()->ends == mark->ends) marks_.pop_back();
  marks_.push_back(std::move(mark));
  if (marks_.size() <= marks_max) return;
  // Far behind, the marks grow evenly sparse rather than many.
  const auto gap_without = [&](size_t index) { return marks_[index + 1]->time - marks_[index - 1]->time; };
  marks_.erase(marks_.begin() + static_cast<int64_t>(std::ranges::min(std::views::iota(size_t{1}, marks_max),
                                                                      {}, gap_without)));
}

void LogEnds::reach(const table::Progress& progress) {
  has_reached_first_ends_ = has_reached_first_ends_ || progress.covers(*first_);
  while (marks_.size() > 1 && progress.covers(*marks_[1])) marks_.pop_front();
  complete_through_ =
      std::max(complete_through_, unless_in_future(progress.complete_through, marks_.back()->time));
  if (progress.covers(*marks_.front())) {
    complete_through_ = std::max(complete_through_, std::optional(marks_.front()->time));
  }
}

int64_t LogEnds::first_end(const kafka::Partition& partition) const {
  const std::vector<int64_t>& ends = first_->ends.at(source_of(partition.topic));
  return partition.index < std::ssize(ends) ? ends[partition.index] : 0;
}

int64_t LogEnds::offsets_after(const std::function<int64_t(const kafka::Partition&)>& position) const {
  int64_t count = 0;
  for (const auto& [name, topic] : topics_) {
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      count += std::max<int64_t>(topic.partitions[index].stable_end - position({name, index}), 0);
    }
  }
  return count;
}

std::set<kafka::Partition> LogEnds::partitions() const {
  std::set<kafka::Partition> all;
  for (const auto& [name, topic] : topics_) {
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) all.insert({name, index});
  }
  return all;
}

size_t LogEnds::partition_count() const {
  size_t count = 0;
  for (const auto& [name, topic] : topics_) count += topic.partitions.size();
  return count;
}

}  // namespace calve::ingest
