#pragma once

#include "operations/migration.h"
#include "operations/retry.h"
#include "service/config.h"

// The operations on one table's rows, by the table's name.
namespace calve::service {

Result<> list_letters(const Config& config, const std::string& table, const operations::LetterFilter& filter,
                      const std::function<bool(const operations::Letter&)>& visit);

Result<operations::Retried> retry_letters(const Config& config, const std::string& table,
                                          const operations::LetterFilter& filter);

Result<int64_t> discard_letters(const Config& config, const std::string& table,
                                const operations::LetterFilter& filter);

Result<int64_t> migrate(const Config& config, const std::string& table,
                        const operations::MigrationRequest& request);

}  // namespace calve::service
