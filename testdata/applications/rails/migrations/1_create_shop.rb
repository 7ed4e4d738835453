class CreateShop < ActiveRecord::Migration[6.1]
  def change
    create_table :users do |t|
      t.string :name, null: false
      t.string :password_digest, null: false
    end
    create_table :sessions do |t|
      t.references :user, null: false, foreign_key: true
      t.timestamps
    end
    create_table :products do |t|
      t.string :name, null: false, index: {unique: true}
      t.integer :position
      t.decimal :price, precision: 10, scale: 2, null: false
      t.boolean :active, null: false, default: true
      t.json :facts
      t.date :expires
      t.time :opens
      t.binary :picture
      t.timestamps
    end
    create_table :sales do |t|
      t.references :product, null: false, foreign_key: true
      t.integer :quantity, null: false
      t.decimal :total, precision: 12, scale: 2, null: false
      t.datetime :sold, precision: 6, null: false, index: true
      t.float :weight
      t.text :note
    end
  end
end
