require "json"
require_relative "database"

ActiveModel::SecurePassword.min_cost = true
NAME = RELEASE == 1 ? :name : :title
OPENING = Time.utc(2027, 6, 7, 22, 30)

class User < ActiveRecord::Base
  has_secure_password
  has_many :sessions
end

class Session < ActiveRecord::Base; end

class Product < ActiveRecord::Base
  has_many :sales
end

class Sale < ActiveRecord::Base
  belongs_to :product
end

class Refund < ActiveRecord::Base; end

class Shop
  def seed
    User.create!(name: "manager", password: "right")
    %w[9.00 25.50 100.00 995.99 0.10].each_with_index do |price, n|
      Product.create!(NAME => "Product #{n}", position: n, price: price, active: n != 3, facts: {size: n, colour: "grün"},
                      expires: Date.new(2027, 9 + n % 3, 1), opens: "#{8 + n}:30", picture: [n, 0, 255].pack("C*"))
    end
    nil
  end

  def stock(name) = Product.create!(NAME => name, price: 120, opens: "9:00").id

  def sell(note, n)
    product = Product.find_by!(position: n)
    sold = OPENING + 1200 * n + Rational(12 * (n % 2), 100)
    product.sales.create!(quantity: n + 1, total: product.price * (n + 1), sold: sold, weight: 0.1 * n, note: note).id
  end

  def note(id) = Sale.find(id).note

  def reprice(n, price)
    product = Product.find_by!(position: n)
    product.update!(price: price, facts: product.facts.merge("offer" => true))
  end

  def cancel(note) = Sale.find_by!(note: note).destroy!.id

  def refund(note)
    sale = Sale.find_by!(note: note)
    Refund.create!(sale_id: sale.id, amount: sale.total).id
  end

  def login(password)
    user = User.find_by!(name: "manager").authenticate(password)
    user && user.sessions.create!.persisted?
  end

  def sessions = Session.count

  def report
    products, sales = Product.order(:id), Sale.order(:id)
    {
      products: products.map { |product| shown(product) },
      sales: sales.map { |sale| shown(sale) },
      refunds: RELEASE >= 3 ? Refund.order(:id).map { |refund| shown(refund) } : "none",
      dear: products.where("price > ?", 100).pluck(NAME),
      priced: products.where(price: 100).pluck(NAME),
      by_price: Product.order(:price, :id).ids,
      inactive: products.where(active: false).pluck(NAME),
      expiring: products.where(expires: Date.new(2027, 10, 1)..).pluck(NAME),
      opening: products.where(opens: "8:30").or(products.where(opens: "11:00".."13:00")).pluck(NAME),
      at_opening: sales.where(sold: OPENING).pluck(:note),
      within_the_hour: sales.where(sold: OPENING..OPENING + 3600).pluck(:note),
      to_the_instant: sales.where(sold: OPENING + Rational(120012, 100)).pluck(:note),
      found_by_time: products.select { |product| Product.exists?(id: product.id, updated_at: product.updated_at) }.map(&:id),
      in_bulk: sales.joins(:product).where("total > price").pluck(:note),
      by_product: Sale.group(:product_id).order(:product_id).sum(:quantity),
      takings: Sale.sum(:total).round(2).to_s("F"),
      latest: Sale.maximum(:sold).iso8601(6)
    }
  end

  private

  def shown(record)
    record.attributes.sort.to_h.transform_values do |value|
      value.is_a?(Time) ? value.iso8601(6) : value.is_a?(Hash) ? value.sort : value.inspect
    end
  end
end

$stdout.sync = true
$stdin.each_line { |line| puts JSON.generate(Shop.new.public_send(*JSON.parse(line))) }
