import { randomBytes, scryptSync } from "node:crypto";
import { createInterface } from "node:readline";
import { adapter, folder, release } from "./database.js";

const { PrismaClient } = await import(`${folder}/client/index.js`);
const db = new PrismaClient({ adapter: await adapter() });
const NAME = release === 1 ? "name" : "title";
const opening = (minutes = 0, ms = 0) => new Date(Date.UTC(2027, 5, 7, 22, 30 + minutes, 0, ms));
const hash = (password, salt) => `${salt}:${scryptSync(password, salt, 16, { N: 16 }).toString("hex")}`;
const product = (position) => db.product.findFirstOrThrow({ where: { position } });
const orderBy = { id: "asc" };
const names = async (where) => (await db.product.findMany({ where, orderBy })).map((row) => row[NAME]);
const notes = async (where) => (await db.sale.findMany({ where, orderBy })).map((row) => row.note);

const shop = {
  async seed() {
    await db.user.create({ data: { name: "manager", passwordHash: hash("right", randomBytes(4).toString("hex")) } });
    for (const [n, price] of ["9.00", "25.50", "100.00", "995.99", "0.10"].entries()) {
      const facts = { size: n, colour: "grün" };
      await db.product.create({ data: { [NAME]: `Product ${n}`, position: n, price, active: n !== 3, facts, picture: Uint8Array.of(n, 0, 255) } });
    }
  },
  stock: async (name) => (await db.product.create({ data: { [NAME]: name, price: 120 } })).id,
  async sell(note, n) {
    const { id, price } = await product(n);
    const sold = opening(20 * n, 120 * (n % 2));
    const data = { productId: id, quantity: n + 1, total: price.mul(n + 1), sold, serial: 2n ** 50n + BigInt(n), weight: n / 10, note };
    return (await db.sale.create({ data })).id;
  },
  note: async (id) => (await db.sale.findUniqueOrThrow({ where: { id } })).note,
  async reprice(n, price) {
    const { id, facts } = await product(n);
    await db.product.update({ where: { id }, data: { price, facts: { ...facts, offer: true } } });
  },
  cancel: (note) => db.sale.delete({ where: { note } }),
  async refund(note) {
    const sale = await db.sale.findUniqueOrThrow({ where: { note } });
    return (await db.refund.create({ data: { saleId: sale.id, amount: sale.total } })).id;
  },
  async login(password) {
    const user = await db.user.findUniqueOrThrow({ where: { name: "manager" } });
    const right = hash(password, user.passwordHash.split(":")[0]) === user.passwordHash;
    return right && Boolean(await db.session.create({ data: { userId: user.id, expires: opening() } }));
  },
  sessions: () => db.session.count(),
  async report() {
    const products = await db.product.findMany({ orderBy });
    const { _sum, _max } = await db.sale.aggregate({ _sum: { total: true }, _max: { sold: true } });
    return {
      products: products.map((row) => ({ ...row, facts: Object.entries(row.facts ?? {}).sort() })),
      sales: await db.sale.findMany({ orderBy }),
      refunds: release >= 3 ? await db.refund.findMany({ orderBy }) : "none",
      dear: await names({ price: { gt: 100 } }),
      priced: await names({ price: "100.00" }),
      byPrice: await db.product.findMany({ orderBy: [{ price: "asc" }, orderBy], select: { id: true } }),
      inactive: await names({ active: false }),
      foundByTime: await Promise.all(products.map(({ id, created, changed }) => names({ id, created, changed }))),
      atOpening: await notes({ sold: opening() }),
      withinTheHour: await notes({ sold: { gte: opening(), lte: opening(60) } }),
      toTheInstant: await notes({ sold: opening(20, 120) }),
      bySerial: await notes({ serial: 2n ** 50n + 1n }),
      ofDearProducts: await notes({ product: { price: { gte: 100 } } }),
      takings: _sum.total.toFixed(2),
      latest: _max.sold,
    };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  const answer = (await shop[name](...args)) ?? null;
  console.log(JSON.stringify(answer, (_, value) => (typeof value === "bigint" ? String(value) : value)));
}
await db.$disconnect();
