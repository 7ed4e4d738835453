class AddChannel < ActiveRecord::Migration[6.1]
  def change
    rename_column :products, :name, :title
    add_column :sales, :channel, :string, null: false, default: "till"
  end
end
