require "active_record"

RELEASE = Integer(ENV.fetch("RELEASE"))

address = ENV.fetch("DATABASE")
ActiveRecord::Base.establish_connection(address.start_with?("postgres") ? address : {adapter: "sqlite3", database: address, timeout: 5000})
