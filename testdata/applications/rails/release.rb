require_relative "database"

ActiveRecord::MigrationContext.new(File.join(__dir__, "migrations"), ActiveRecord::SchemaMigration).migrate(RELEASE)
