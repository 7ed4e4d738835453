import pg from "pg";
import { adapter, folder } from "./database.js";

// Prisma's adapter cannot read the catalog's types "char" and name, so they pass as text.
const addFields = pg.Result.prototype.addFields;
pg.Result.prototype.addFields = function (fields) {
  addFields.call(this, fields.map((field) => ([18, 19].includes(field.dataTypeID) ? { ...field, dataTypeID: 25 } : field)));
};

// The engine "js" is WebAssembly within the npm package, so nothing more is downloaded.
export default { experimental: { adapter: true }, engine: "js", adapter, schema: `${folder}/schema.prisma` };
