const address = process.env.DATABASE;

export const release = Number(process.env.RELEASE);
export const provider = address.startsWith("postgres") ? "postgresql" : "sqlite";
// Prisma wants a schema, migrations and a client for each provider; build.js writes them here.
export const folder = `${import.meta.dirname}/built/${provider}-${release}`;

export async function adapter() {
  if (provider === "postgresql") {
    const { PrismaPg } = await import("@prisma/adapter-pg");
    return new PrismaPg({ connectionString: address, allowExitOnIdle: true });
  }
  const { PrismaLibSQL } = await import("@prisma/adapter-libsql");
  return new PrismaLibSQL({ url: `file:${address}` });
}
